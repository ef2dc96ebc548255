/* Chooses the memory.high and memory.max of each worker, and those of the workload. */
#pragma once

#include "core/types.h"

typedef struct LimitsWorker {
    uint64_t min_room;    /* least gap up to memory.high; doubles while only cache fills it */
    uint64_t set_weight;  /* the weight when memory.high was last moved */
    uint64_t calm_weight; /* the weight before the shortage became critical */
    uint64_t frozen_usec; /* since when the hold has been a freeze, or 0 */
    uint64_t held_usec;   /* since when the worker is held at its memory.high, or 0 */
    bool hold_expired;    /* it was held for max_stall, so it is not held again in this shortage */
} LimitsWorker;

void limits_step(Governor *governor);
