/* Paging out idle workers ahead of need. */
#pragma once

#include "core/types.h"

typedef struct ReclaimWorker {
    uint64_t last_usec;
} ReclaimWorker;

typedef struct Reclaim {
    uint64_t last_usec;
} Reclaim;

void reclaim_step(Governor *governor);
