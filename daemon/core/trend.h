/* How a weight has moved of late. Samples may come at any intervals. */
#pragma once

#include "base/quantity.h"

typedef struct Trend {
    uint64_t usec, bytes; /* the last sample */
    uint64_t peak;
    double fast, slow;  /* bytes a second, over about the last half second and the last minute */
    double slow_mass;   /* how much of a minute `slow` has seen */
    uint64_t mark;      /* the weight when it last grew */
    uint64_t grew_usec; /* when it last grew noticeably */
} Trend;

void trend_add(Trend *trend, uint64_t usec, uint64_t bytes);

/* For how long the weight is known not to have grown. */
static inline uint64_t trend_flat_usec(const Trend *trend)
{
    return trend->usec - trend->grew_usec;
}

/* What it would gain in this time, at its present pace. */
uint64_t trend_gain(const Trend *trend, uint64_t usec);

/* The rate to tell people, in bytes a minute. */
int64_t trend_growth(const Trend *trend);
