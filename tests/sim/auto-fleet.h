/* Workers with generated weights under workers.high = auto. docs/dev/auto-high.md describes the model. */
#pragma once

#include "sim/trace.h"

typedef struct FleetScore {
    double sound_days;
    unsigned n_wrong; /* recycles of sound workers */
    unsigned n_early; /* those of them that had begun to leak */

    /* Leakers that were recycled, or reached three times their sound size. */
    unsigned n_first, n_first_caught; /* the first in each place, which has no forerunner to go by */
    unsigned n_all, n_all_caught;
} FleetScore;

typedef enum Shape {
    SHAPE_LONE,
    SHAPE_POOL,
    SHAPE_UNITS, /* of one template, but of up to three programs */
    N_SHAPES,
} Shape;

FleetScore auto_fleet_score(uint64_t seed, Shape shape, Habit habit, Flaw flaw);
