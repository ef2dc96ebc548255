/* workers.high = auto: learns what a worker weighs when it is sound. docs/dev/auto-high.md gives the rules.
 */
#pragma once

#include "core/leak/min-history.h"
#include "core/types.h"

#define KINDS_MAX 32

/* Where a worker's sound weight comes from. */
typedef enum LimitBasis {
    BASIS_LEARNING,
    BASIS_START,      /* its weight after its first minute */
    BASIS_FIRST_SEEN, /* its weight when memgov came */
    BASIS_SETTLED,    /* a weight at which it stayed */
    BASIS_SIBLINGS,   /* one at which others of its kind did */
    BASIS_FORERUNNER, /* the sound weight of the leaking worker that it replaces */
    BASIS_GROWTH,     /* its weight, less what it would have gained at its present rate since it started */
    N_BASES,
} LimitBasis;

/* Weights are in KiB, as in MinHistory. */
typedef struct AutoHighWorker {
    uint32_t open, closed[MIN_HISTORY_PERIODS + 1]; /* minimum weights, in periods shorter than leak.c's */
    uint8_t n_closed;
    uint8_t kind; /* 1 + its index in AutoHigh.kinds, or 0 */
    uint8_t basis;
    uint8_t n_levels; /* that it has reached since it last settled */
    bool seen_late;
    bool left_behind; /* it is above its limit, and not for a reason that a sound worker has */

    uint32_t start, settled; /* each 0 until it is known */
    uint32_t level;          /* its last noticeable peak */
    uint32_t origin;         /* for BASIS_GROWTH, or 0 */
    uint32_t sound;
    uint32_t growth; /* a minute, of the rise that took it past its limit */
    uint64_t seen_usec, level_usec, settled_usec;
} AutoHighWorker;

/* Workers of one name that start at about the same weight. A larger release is thus another kind. */
typedef struct WorkerKind {
    uint64_t name_hash;
    uint64_t seen_usec; /* when it last had a worker; 0 if the entry is free */
    uint32_t start, sound;
} WorkerKind;

typedef struct AutoHigh {
    uint64_t close_usec;                           /* when the present period ends; 0 while it is off */
    uint64_t closed_usec[MIN_HISTORY_PERIODS + 1]; /* when the last ones did, newest first */
    WorkerKind kinds[KINDS_MAX];

    unsigned n_untried;    /* see restart-loop.c */
    uint64_t cleared_usec; /* when a worker on trial last proved sound */
} AutoHigh;

void auto_high_step(Governor *governor);

/* The learnt limit, or UNLIMITED. Only a worker that is `left_behind` is recycled for passing it. */
uint64_t auto_high_limit(const Worker *worker);

/* The worker is being recycled for passing its limit. Returns the sound weight for its replacement. */
uint64_t auto_high_note_recycle(Governor *governor, const Worker *worker);

/* Whether it is young, and has grown for most of its life, as one does that fills a cache. */
bool auto_high_may_warm_up(const Governor *governor, const Worker *worker);

const char *basis_code(LimitBasis basis);
