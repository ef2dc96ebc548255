/* Telling a leak from warm-up, garbage collection and load. */
#pragma once

#include "core/types.h"

typedef struct LeakWorker {
    bool due;       /* it leaks, and should go at its next idle moment */
    int64_t growth; /* of the leak, in bytes a minute; 0 without a verdict */
} LeakWorker;

typedef struct Leak {
    uint64_t last_usec;
} Leak;

void leak_step(Governor *governor);
