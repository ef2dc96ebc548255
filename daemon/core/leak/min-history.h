/*
 * A worker's history in constant memory: its minimum weight in each of the last few periods, at several
 * levels of period length. Garbage and load come and go above the minimum, while a leak raises it.
 */
#pragma once

#include "base/quantity.h"

#define MIN_HISTORY_LEVELS 7
#define MIN_HISTORY_PERIODS 12

/* Weights are in KiB, which halves the size. */
typedef struct MinHistory {
    uint32_t open[MIN_HISTORY_LEVELS];    /* the minimum so far in the present period */
    uint8_t n_merged[MIN_HISTORY_LEVELS]; /* periods of the level below that are in `open` */
    uint8_t n_closed[MIN_HISTORY_LEVELS];
    uint32_t closed[MIN_HISTORY_LEVELS][MIN_HISTORY_PERIODS + 1]; /* newest first */
} MinHistory;

/* A stretch of history up to now, in four quarters. */
typedef struct Span {
    uint8_t level;
    uint8_t stride; /* periods in a quarter */
} Span;

#define SPAN_QUARTERS 4
#define SPAN_STRIDE_MAX (MIN_HISTORY_PERIODS / SPAN_QUARTERS)

/* What a worker gained in a span and has not given back since, in bytes. */
typedef struct Rise {
    uint64_t from, to;
    uint64_t quarters[SPAN_QUARTERS]; /* oldest first */
} Rise;

static inline uint32_t min_history_kib(uint64_t bytes)
{
    return (uint32_t)MIN(bytes >> 10, UINT32_MAX);
}

static inline void min_history_add(MinHistory *history, uint64_t bytes)
{
    history->open[0] = MIN(history->open[0], min_history_kib(bytes));
}

/* The minimum weight in the last period of the first level. */
static inline uint64_t min_history_latest(const MinHistory *history)
{
    return KIB(history->closed[0][0]);
}

/* Ends a first-level period, and begins the next at `bytes`. `fanout` periods make one of the next level. */
void min_history_close(MinHistory *history, unsigned fanout, uint64_t bytes);
/* How many levels ended a period at the last close. */
unsigned min_history_count_closed(const MinHistory *history);

/* Returns false while the history is shorter than the span. */
bool min_history_rise(const MinHistory *history, Span span, Rise *ret);

/* The same for a single level: MIN_HISTORY_PERIODS + 1 minimum weights, newest first. */
void periods_push(uint32_t *closed, uint8_t *n_closed, uint32_t kib);
Rise periods_rise(const uint32_t *closed, size_t stride);
