/* Finds the problems that follow from a workload's policy and sample. Sources raise the others. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

typedef struct Workload Workload;

/* Each time says since when a condition has held, and is 0 while it does not. */
typedef struct Audit {
    uint64_t no_bus_usec, over_budget_usec, no_workers_usec, leader_heavy_usec, no_reclaim_usec;
    const char *workers_key; /* of the last REASON_NO_WORKERS */
    pid_t forking_leader;    /* the last leader that was seen with a worker */
} Audit;

/* Call it after each step of the core. */
void workload_audit(Workload *workload);
