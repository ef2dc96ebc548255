/* Ending workers gracefully: whom, when, and seeing it through. */
#pragma once

#include "core/ranking.h"
#include "core/reason.h"
#include "core/types.h"

typedef enum Phase {
    PHASE_RUNNING,
    PHASE_PREPARING, /* chosen; before_command runs */
    PHASE_DRAINING,  /* told to go */
    PHASE_SWEEPING,  /* its top process went, and its descendants were told to go */
    PHASE_KILLED,
    PHASE_PRETENDED, /* would have been recycled, but for observe mode */
} Phase;

/* What a worker hands down to its replacement, so that a restart loop can be seen. */
typedef struct RestartLoop {
    bool is_replacement;
    bool born_heavy;      /* its forerunner rose straight past the limit, and stopped there */
    unsigned n_short;     /* lives in a row that were cut short */
    uint64_t max_weight;  /* the most that any of those short lives reached */
    uint64_t raised_high; /* stands in for a workers.high that a fresh worker does not fit in */
} RestartLoop;

typedef struct RecycleWorker {
    Phase phase;
    Reason cause;    /* why it should go, as of the last step; or why it went */
    Reason deferral; /* why it has not, as of the last step */
    Reason logged;   /* the last reason for sparing it that was logged */
    bool requested;  /* by the operator */
    bool prepared;   /* before_command has run */
    bool stuck;      /* it was killed, and will not die */
    bool counted;    /* as a replacement, or as there before any was awaited */

    uint64_t above_usec;  /* since when it is above workers.high, or 0 */
    uint64_t wanted_usec; /* since when it has had a cause, or 0 */
    uint64_t busy_usec;   /* since when being busy has spared it, or 0 */
    uint64_t busy_seen_usec;
    uint64_t signalled_usec, signalled_weight;
    uint64_t killed_usec;

    RestartLoop restart_loop;
    uint64_t fresh_weight; /* where it first came to rest, or 0 */

    uint64_t answer_usec; /* when busy_command or ready_command last answered */
    bool answer;
    uint64_t cpu_mark_usec, cpu_mark;
    uint64_t cpu_verdict_usec;
    bool cpu_busy;
} RecycleWorker;

/* The place of a recycled worker, until another fills it. */
typedef struct Replacement {
    Worker *old_worker; /* NULL once it is gone */
    Worker *new_worker; /* NULL until one appears */
    pid_t pid;
    char name[WORKER_NAME_SIZE];
    uint64_t identity;
    uint64_t weight, shared;
    uint64_t signalled_usec, gone_usec;
    uint64_t host_shared; /* when it was told to go */
    RestartLoop restart_loop;
    bool expects_new_worker;
    bool failed;
    bool closed;
} Replacement;

typedef struct Recycle {
    Replacement *replacements;
    size_t n_replacements, replacements_capacity;
    size_t n_down;            /* told to go or about to be, and not yet replaced */
    uint64_t last_usec;       /* of the last recycle */
    uint64_t settled_usec;    /* pressure lags, and is not to be trusted before this */
    unsigned n_missed;        /* replacements in a row that never came */
    bool paused;              /* because of them */
    uint64_t retry_usec;      /* when a pause ends by itself, or 0 */
    uint64_t retry_wait_usec; /* the last such pause; each in a row is twice as long */
    uint64_t missed_identity;
    unsigned n_useless; /* recycles in a row that left their memory behind */
    bool relief_coming; /* a recycle is under way or awaited, so holding a worker can help */
    bool logged_limit_too_low;
    Reason logged; /* the last reason for not relieving the workload that was logged */
    uint64_t logged_until_usec;

    /* Good for one step, so that many recycles in it cost no more passes over the workers than one. */
    Ranking heaviest; /* empty until it is needed */
} Recycle;

/* Follows the recycles that are under way, and then starts those that are due. */
void recycle_step(Governor *governor);

/* The weight above which this worker is recycled. */
uint64_t recycle_high(const Governor *governor, const Worker *worker);
size_t recycle_concurrency(const Governor *governor);

/* The outcome of want.question: busy, done, or ready. */
void worker_answer(Worker *worker, bool yes, uint64_t now_usec);

/* The worker could not be told to go, or its restart failed. `identity` is 0 in a pool. */
void recycle_failed(Governor *governor, pid_t pid, uint64_t identity);
/* No replacement is to be expected after all, as when the operator stopped the unit. */
void recycle_forget(Governor *governor, uint64_t identity);
/* The same, and the unit was never told to go, so it must not be killed for taking its time. */
void recycle_withdraw(Governor *governor, uint64_t identity);
/* Ends a pause, and forgets what was learned about useless recycles. */
void recycle_resume(Governor *governor);
