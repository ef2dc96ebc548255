/* Works out the share of time that a workload is stalled on memory (PSI), and warns when that lasts. */
#pragma once

#include "core/types.h"

/* This many refaults during pressure mean that the workload's files do not fit in the page cache. */
#define THRASHING_REFAULTS 1000

typedef struct Pressure {
    unsigned share;      /* over the last whole window */
    uint64_t since_usec; /* when it rose to the threshold; 0 while it is below */
    bool sustained;      /* for two windows or more */

    uint64_t window_usec, window_stall_usec; /* where the present window began */
    uint64_t first_refaults;                 /* the total when the pressure began */
    uint64_t alert_until_usec;               /* keep measuring until then, after the PSI trigger fired */
    uint64_t quiet_until_usec;               /* do not repeat the warning before then */
} Pressure;

void pressure_step(Governor *governor);
