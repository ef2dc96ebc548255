/* The share of time that a workload spends stalled on memory, and what to say when that lasts. */
#pragma once

#include "core/types.h"

/* This many pages read again and again, and it is the files that do not fit. */
#define THRASHING_REFAULTS 1000

typedef struct Pressure {
    unsigned share;      /* over the last whole window */
    uint64_t since_usec; /* when it rose to the threshold; 0 while it is below */
    bool sustained;      /* for two windows or more */

    uint64_t window_usec, window_stall_usec; /* where the present window began */
    uint64_t first_refaults;
    uint64_t alert_until_usec;
    uint64_t quiet_until_usec;
} Pressure;

void pressure_step(Governor *governor);
