/* The growth rate of a weight, as exponential moving averages. Samples may come at any intervals. */
#pragma once

#include "base/quantity.h"

typedef struct Trend {
    uint64_t usec, bytes; /* the last sample */
    uint64_t peak;
    double fast, slow;  /* bytes a second, over about the last half second and the last minute */
    double slow_mass;   /* rises from 0 to 1 as `slow` gathers its minute of samples */
    uint64_t mark;      /* growth is measured from here: the lowest weight since grew_usec */
    uint64_t grew_usec; /* when it last grew noticeably */
} Trend;

/* A rise of no more than `noise` does not count for `grew_usec`. */
void trend_add(Trend *trend, uint64_t usec, uint64_t bytes, uint64_t noise);

/* For how long the weight is known not to have grown. */
static inline uint64_t trend_flat_usec(const Trend *trend)
{
    return trend->usec - trend->grew_usec;
}

/* The bytes that would be gained in `usec` at the fast rate. */
uint64_t trend_gain(const Trend *trend, uint64_t usec);

/* The rate to show to users, in bytes a minute: the slow one, except during a burst. */
int64_t trend_growth(const Trend *trend);
