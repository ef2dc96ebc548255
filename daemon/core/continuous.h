/*
 * reclaim.continuous: decides how much cold memory to ask of a cgroup, from what the earlier requests cost.
 * The kernel chooses the pages. docs/dev/paging-out.md has the rules.
 *
 * It runs in rounds of its own, apart from the step: call continuous_begin(), then continuous_decide() for
 * each group that was measured, and continuous_finished() for each request that was carried out.
 */
#pragma once

#include "core/decision.h"

#define CONTINUOUS_ROUND_USEC SECONDS(1)

/* The host's swap. */
typedef struct SwapSample {
    uint64_t size, used;
    uint64_t zram_ram; /* what zram takes to hold its part of `used` */
    uint64_t zram_used;
    bool to_disk; /* the area that the kernel fills next is not zram */
} SwapSample;

typedef struct ContinuousSample {
    uint64_t usec;
    uint64_t anonymous; /* and shared memory, in RAM */
    uint64_t cache;
    uint64_t swapped;         /* only what has left RAM; zswap's part included */
    uint64_t zswapped, zswap; /* that part, and the RAM that it takes */

    /* Totals. */
    uint64_t stall_usec;
    uint64_t swap_refaults, file_refaults; /* in pages */
} ContinuousSample;

/* A cgroup that is paged out as one: a unit, a container, or a whole process tree. It starts zeroed. */
typedef struct ContinuousGroup {
    /* Set from outside. */
    int error;       /* why the group cannot be measured or paged out, or 0 */
    bool is_skipped; /* for now: it is protected, or is paged out as part of another group, or in parts */

    ContinuousSample last;
    double share;       /* of its memory in RAM, to ask for in a round */
    uint64_t saved_up;  /* the shares of rounds that were each too small for a request */
    uint64_t asked;     /* in its last round */
    uint64_t debt_usec; /* stalls beyond the target, which quiet time must make up for */
    uint64_t dropped;   /* cache that was dropped and has not grown back */
    uint64_t rest_until_usec;
    unsigned n_futile; /* requests in a row that freed next to nothing */
} ContinuousGroup;

static inline bool continuous_group_counts(const ContinuousGroup *group)
{
    return group && !group->is_skipped;
}

/* Why nothing is asked of any group. */
typedef enum ContinuousHalt {
    CONTINUOUS_RUNS,
    CONTINUOUS_PAUSED, /* or only observing */
    CONTINUOUS_SWAP_FULL,
    CONTINUOUS_WRITES_SPENT,
    CONTINUOUS_INCOMPRESSIBLE,
} ContinuousHalt;

typedef struct Continuous {
    SwapSample swap;
    ContinuousHalt halt;
    uint64_t round_usec;          /* when the last round began */
    uint64_t promised, busy_usec; /* what it asked for, and the CPU time that this took */

    uint64_t day_usec, written;  /* when the present day began, and what has gone to disk since */
    uint64_t cpu_usec, n_pages;  /* what the recent requests took, and freed */
    uint64_t freed, logged_usec; /* what has been freed since the last event, and when that was */
} Continuous;

typedef struct Saving {
    uint64_t swapped;
    uint64_t compressed; /* RAM in which zram and zswap hold it */
    uint64_t dropped;
    uint64_t net;
} Saving;

void continuous_begin(Governor *governor, uint64_t now_usec, const SwapSample *swap);
/* Returns the bytes to write to the group's memory.reclaim, or 0. */
uint64_t continuous_decide(Governor *governor, ContinuousGroup *group, const ContinuousSample *sample);
/* `group` is NULL if it has gone meanwhile. */
void continuous_finished(Governor *governor, ContinuousGroup *group, uint64_t freed, uint64_t cpu_usec);
uint64_t continuous_due_usec(const Governor *governor);

/* Requests are too many to log, so this sums them up now and then. Returns whether `ret` is to be logged. */
bool continuous_summarize(Governor *governor, uint64_t now_usec, Decision *ret);
Saving continuous_saving(const Governor *governor);
