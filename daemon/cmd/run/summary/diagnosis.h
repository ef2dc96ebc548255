/* Collects statistics over a `memgov run`, and decides whether lack of memory explains how it ended. */
#pragma once

#include "core/governor.h"

#define RUN_STATS_HOLDERS 3

/* The workers that run one program. */
typedef struct Holder {
    char name[WORKER_NAME_SIZE];
    unsigned count;
    uint64_t weight;
} Holder;

/* The programs that held the most memory at one moment, heaviest first. */
typedef struct Holdings {
    Holder holders[RUN_STATS_HOLDERS];
    size_t n;
    uint64_t weight, shared;
    bool had_swap;

    /* Set by the caller. */
    unsigned n_parts; /* processes that each held a fair part of the weight */
    bool has_runtime; /* Node or a JVM is among them */
} Holdings;

typedef struct Victim {
    pid_t pid; /* 0: unknown */
    char name[WORKER_NAME_SIZE];
    uint64_t weight;
} Victim;

/* A process that ended at its runtime's own limit on the heap. */
typedef struct HeapDeath {
    Victim victim; /* its PID is 0 if there is none */
    uint64_t limit;
    const char *option; /* that sets the limit */
    bool is_sure;       /* it aborted. Otherwise it merely failed. */
    bool is_told;       /* memgov set the limit */
} HeapDeath;

/* A zeroed RunStats is empty. */
typedef struct RunStats {
    uint64_t started_usec;
    uint64_t page_size;  /* a refault is one page */
    Sample last, window; /* the latest sample, and the first of the current one-second window */
    bool window_at_high; /* a worker ran into its memory.high in that window */
    Holdings at_peak;    /* when the workload's weight was highest */
    uint64_t peak_used;
    uint64_t stall_usec;
    unsigned actions[N_ACTIONS];

    uint64_t room;       /* set by the caller: the largest possible budget here, or 0 */
    bool budget_was_hit; /* set by the caller, from the kernel's counters */
    unsigned n_kills, n_retries, n_preempted;
    HeapDeath heap_death; /* set by the caller */
    Victim victim;        /* of the first kill */
    uint64_t victim_max;  /* the victim's own memory.max */

    Victim heaviest_job; /* at its own peak */
    Victim longest_frozen;
    uint64_t longest_freeze_usec;
    bool killed_over_budget; /* by memgov, for workload.over_budget */

    /* Windows with heavy memory stalls. A streak is a series of such windows, with short gaps at most. */
    uint64_t heavy_stall_usec, heavy_stall_refaults; /* in total */
    uint64_t streak_usec, longest_streak_usec;
    uint64_t heavy_stall_end_usec; /* the end of the last streak that was long enough to matter */

    /* At the end of the longest streak. */
    uint64_t heavy_stall_occupied, heavy_stall_cache;
    bool heavy_stall_at_high; /* a worker ran into the memory.high that memgov set */
    Victim stalled_worker;    /* the newest worker, which has the most left to load */
} RunStats;

typedef enum Cause {
    CAUSE_NONE,
    CAUSE_KILL,
    CAUSE_HEAP,      /* a runtime gave up at its own limit */
    CAUSE_THRASHING, /* its files did not fit */
    CAUSE_STALL,     /* it waited for swap or for reclaim */
    CAUSE_OVERRUN,   /* it passed a budget that nothing enforced, and came to no harm */
} Cause;

/* The limit that the command ran into. */
typedef enum Bound {
    BOUND_BUDGET,
    BOUND_WORKER_MAX,
    BOUND_WORKER_HIGH, /* memgov's own memory.high, though the budget had room */
    BOUND_OUTSIDE,     /* the host, or a limit that somebody else set */
} Bound;

typedef struct Diagnosis {
    Cause cause;
    Bound bound;
    bool failed;        /* the command failed, and lack of memory is the likely cause */
    bool cut_short;     /* it ended before reaching its full size, so `suggested` is a guess */
    uint64_t suggested; /* a better value for the limit in `bound`; 0 with CAUSE_NONE */
} Diagnosis;

/* Call these after each step of the governor, and for each decision, including the kernel's OOM kills. */
void run_stats_add_step(RunStats *stats, const Governor *governor);
void run_stats_add_decision(RunStats *stats, const Governor *governor, const Decision *decision);
/* Adds a weight that the whole tree must have had at some moment, though no sample saw it. */
void run_stats_add_peak(RunStats *stats, uint64_t weight);
/* Adds the OOM kills that the kernel counted but memgov did not see. */
void run_stats_settle_kills(RunStats *stats, unsigned n_oom_kills);

static inline bool run_stats_overran(const RunStats *stats)
{
    return !stats->last.enforced && stats->peak_used > stats->last.budget;
}

Diagnosis run_diagnose(const RunStats *stats, int status);

/* The command exited with status 0, although one of its processes was killed for lack of memory. */
static inline bool diagnosis_is_hidden_kill(const Diagnosis *diagnosis)
{
    return diagnosis->cause == CAUSE_KILL && !diagnosis->failed;
}
