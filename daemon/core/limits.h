/* Where each memory.high and memory.max belongs. */
#pragma once

#include "core/types.h"

typedef struct LimitsWorker {
    uint64_t min_room;    /* grows while it is only cache that trips the limit */
    uint64_t set_weight;  /* when the limit was last moved */
    uint64_t calm_weight; /* before the shortage became critical */
    uint64_t held_usec;   /* since when it is held at its limit, or 0 */
    bool hold_expired;    /* it was held for max_stall, and is not held again in this shortage */
} LimitsWorker;

void limits_step(Governor *governor);
