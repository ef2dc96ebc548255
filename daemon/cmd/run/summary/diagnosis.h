/* What is remembered of a whole run, and whether memory is to blame for how it ended. */
#pragma once

#include "core/governor.h"

#define RUN_STATS_HOLDERS 3

/* The workers that run one program. */
typedef struct Holder {
    char name[WORKER_NAME_SIZE];
    unsigned count;
    uint64_t weight;
} Holder;

/* Who held the memory at one moment, heaviest first. */
typedef struct Holdings {
    Holder holders[RUN_STATS_HOLDERS];
    size_t n;
    uint64_t weight, shared;
    bool had_swap;
} Holdings;

typedef struct Victim {
    pid_t pid; /* 0: unknown */
    char name[WORKER_NAME_SIZE];
    uint64_t weight;
} Victim;

/* A zeroed Tally is empty. */
typedef struct RunStats {
    uint64_t started_usec;
    Sample last, window; /* the latest, and the first of the present second */
    Holdings at_peak;    /* of the weight */
    uint64_t peak_used;
    uint64_t stall_usec;
    unsigned actions[N_ACTIONS];

    uint64_t room;       /* set from outside: the most that a budget can be here, or 0 */
    bool budget_was_hit; /* set from outside, where the kernel tells */
    unsigned n_kills, n_retries, n_preempted;
    Victim victim;       /* of the first kill */
    uint64_t victim_max; /* its own hard limit */

    /* A struggle is a time of heavy stalls. */
    uint64_t heavy_stall_usec, heavy_stall_refaults; /* in total */
    uint64_t streak_usec, longest_streak_usec;
    uint64_t heavy_stall_end_usec; /* the end of the last streak that was long enough to matter */

    /* At the end of the longest streak. */
    uint64_t heavy_stall_occupied, heavy_stall_cache;
    Victim stalled_worker; /* the newest worker, which has the most left to load */
} RunStats;

typedef enum Cause {
    CAUSE_NONE,
    CAUSE_KILL,
    CAUSE_THRASHING, /* its files did not fit */
    CAUSE_STALL,     /* it waited for swap or for reclaim */
} Cause;

/* What stood in the way. */
typedef enum Bound {
    BOUND_BUDGET,
    BOUND_WORKER_MAX,
    BOUND_OUTSIDE, /* the host, or a limit that somebody else set */
} Bound;

typedef struct Diagnosis {
    Cause cause;
    Bound bound;
    bool failed;        /* and memory is blamed for that */
    bool cut_short;     /* it never showed all that it needs, so `suggested` is a guess */
    uint64_t suggested; /* for the bound; 0 without a cause */
} Diagnosis;

/* After each step, and for each decision, whoever made it. */
void run_stats_add_step(RunStats *stats, const Governor *governor);
void run_stats_add_decision(RunStats *stats, const Governor *governor, const Decision *decision);
/* Takes the kernel's own count, in case some went unseen. */
void run_stats_settle_kills(RunStats *stats, unsigned n_oom_kills);

Diagnosis run_diagnose(const RunStats *stats, int status);

/* The command reported success, though memory cost it a process. */
static inline bool diagnosis_is_hidden_kill(const Diagnosis *diagnosis)
{
    return diagnosis->cause == CAUSE_KILL && !diagnosis->failed;
}
