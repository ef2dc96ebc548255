/* Jobs that run to an end: how many may start, and which must wait for the others. */
#pragma once

#include "core/types.h"

typedef struct BatchWorker {
    uint64_t room; /* how far it may grow before the next step; 0 leaves that to limits.c */
} BatchWorker;

typedef struct Batch {
    uint64_t last_usec;
} Batch;

void batch_step(Governor *governor);
