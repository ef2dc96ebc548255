/*
 * A worker's history in constant memory: its least weight in each of the last few periods, at several
 * lengths of period. Garbage and load come and go above these floors, while a leak lifts them.
 */
#pragma once

#include "base/quantity.h"

#define FLOOR_LEVELS 7
#define FLOOR_PERIODS 12

/* Weights are in KiB, which halves the size. */
typedef struct Floors {
    uint32_t open[FLOOR_LEVELS]; /* the least so far in the present period */
    uint8_t n_merged[FLOOR_LEVELS];
    uint8_t n_closed[FLOOR_LEVELS];
    uint32_t closed[FLOOR_LEVELS][FLOOR_PERIODS + 1]; /* newest first */
} Floors;

/* A stretch of history up to now, in four quarters. */
typedef struct Span {
    uint8_t level;
    uint8_t stride; /* periods in a quarter */
} Span;

#define SPAN_QUARTERS 4
#define SPAN_STRIDE_MOST (FLOOR_PERIODS / SPAN_QUARTERS)

/* What a worker gained in a span and has not given back since, in bytes. */
typedef struct Rise {
    uint64_t from, to;
    uint64_t quarters[SPAN_QUARTERS]; /* oldest first */
} Rise;

static inline uint32_t floor_from_bytes(uint64_t bytes)
{
    return (uint32_t)MIN(bytes >> 10, UINT32_MAX);
}

static inline void floors_add(Floors *floors, uint64_t bytes)
{
    floors->open[0] = MIN(floors->open[0], floor_from_bytes(bytes));
}

/* The least weight in the last period of the first level. */
static inline uint64_t floors_latest(const Floors *floors)
{
    return KIB(floors->closed[0][0]);
}

/*
 * Ends a period of the first level, and begins the next at this weight. `fanout` periods of one level
 * make one of the next.
 */
void floors_close(Floors *floors, unsigned fanout, uint64_t bytes);
/* How many levels ended a period at the last close. */
unsigned floors_count_fresh(const Floors *floors);

/* Returns false while the history is shorter than the span. */
bool floors_rise(const Floors *floors, Span span, Rise *ret);
