/* Keeps the recent memory use of each workload and worker, and draws it as a sparkline. */
#pragma once

#include "base/map.h"
#include "control/status.h"

#define HISTORY_LENGTH 120

typedef struct History History;

/* It starts zeroed. */
typedef struct Histories {
    Map by_key;
    History *all;
    bool unicode; /* the terminal has block characters */
} Histories;

/* Adds a sample for each workload and worker in the status, and drops the history of all others. */
void histories_take(Histories *histories, const Status *status);
void histories_done(Histories *histories);

/* Adds `width` bars, newest last. A full bar is the memory limit. `worker` may be NULL. */
void sparkline_add(const Histories *histories, const WorkloadStatus *workload, const WorkerStatus *worker,
                   size_t width, Text *out);
