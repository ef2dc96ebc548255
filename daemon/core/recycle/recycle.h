/* Recycling: choosing a worker, telling it to exit, killing it if need be, and awaiting its replacement. */
#pragma once

#include "core/ranking.h"
#include "core/reason.h"
#include "core/recycle/relief.h"
#include "core/types.h"

typedef enum Phase {
    PHASE_RUNNING,
    PHASE_PREPARING,   /* chosen; before_command runs */
    PHASE_OVERLAPPING, /* it serves on while its replacement starts */
    PHASE_DRAINING,    /* told to exit */
    PHASE_SWEEPING,    /* its top process exited, and its descendants were told to */
    PHASE_KILLED,
    PHASE_WOULD_RECYCLE, /* observe mode: it would have been recycled */
} Phase;

/* What a replacement inherits from the worker that it replaces, so that a restart loop can be detected. */
typedef struct RestartLoop {
    bool is_replacement;
    bool was_growing;         /* the previous worker still grew when it was recycled */
    unsigned n_short;         /* workers in a row that were recycled soon after they started */
    uint64_t max_weight;      /* the highest weight at which one of those was recycled */
    uint64_t heavy_weight;    /* at which the previous worker, past workers.high at once, had stopped; or 0 */
    uint64_t raised_high;     /* replaces a workers.high that a fresh worker does not fit in */
    uint64_t shortage_weight; /* the previous worker's, if it was recycled in a shortage; or 0 */
    ReliefBackOff relief;

    /* With workers.high = auto. */
    uint64_t sound_weight; /* of the previous worker, if it passed its limit; or 0 */
    uint64_t leak_growth;  /* likewise, in bytes a minute */
    bool on_trial;         /* it may grow to TRIAL_TIMES its limit, to see whether it stops */
    bool passed_trial;
} RestartLoop;

#define TRIAL_TIMES 2

/* How a worker's weight has moved since it was first seen. */
typedef struct Settling {
    uint64_t lowest_weight;
    uint64_t level, level_usec; /* its last noticeable peak, and when that was reached */
    uint64_t settled_weight;    /* the first level that lasted, or 0 */
} Settling;

typedef struct CpuUse {
    uint64_t asked_step; /* the last step that asked for its CPU time */
    uint64_t mark_usec, mark;
    uint64_t share;     /* of one CPU, in the last window */
    uint64_t used_usec; /* the start of the last window in which it used any */
    bool known;
} CpuUse;

typedef struct RecycleWorker {
    Phase phase;
    Reason cause;    /* why it should be recycled, as of the last step; or why it was */
    Reason deferral; /* why that waits, as of the last step */
    Reason logged;   /* the last deferral that was logged */
    bool requested;  /* by the operator */
    bool prepared;   /* before_command has run */
    bool stuck;      /* it was killed, but has not exited */
    bool counted;    /* it has been checked against the awaited replacements */
    bool starting;   /* it is an awaited replacement, and not yet ready */

    uint64_t above_usec;  /* since when it is above workers.high, or 0 */
    uint64_t wanted_usec; /* since when it has had a cause, or 0 */
    uint64_t busy_usec;   /* since when its recycle waits because it is busy, or 0 */
    uint64_t busy_seen_usec;
    uint64_t signalled_usec, signalled_weight;
    uint64_t killed_usec;

    RestartLoop restart_loop;
    uint64_t fresh_weight; /* its weight when it first stopped growing, or 0 */
    Settling settling;
    CpuUse cpu_use;

    uint64_t answer_usec; /* when busy_command or ready_command last answered */
    uint64_t cpu_mark_usec, cpu_mark;
    uint64_t cpu_verdict_usec;
    uint64_t serving_usec; /* when it was last found serving a connection, or 0 */
    bool between_requests; /* it was found to serve none just before this step */
    bool answer;           /* as of answer_usec */
    bool cpu_busy;         /* as of cpu_verdict_usec */
} RecycleWorker;

/* The wait for a recycled worker to exit, and for a new one to take its place. */
typedef struct Replacement {
    Worker *old_worker; /* NULL once it is gone */
    Worker *new_worker; /* NULL until one appears */
    pid_t pid;
    char name[WORKER_NAME_SIZE];
    uint64_t identity;
    uint64_t weight, shared;
    uint64_t signalled_usec, gone_usec;
    uint64_t host_shared;   /* Sample.host_shared when the old worker was told to exit */
    uint64_t target_weight; /* about what the new worker weighs once it has started */
    uint64_t worked_usec;   /* when the new worker last used more CPU than serving takes */
    RestartLoop restart_loop;
    bool is_command;
    bool expects_new_worker;
    bool failed;
    bool closed;
} Replacement;

/* What recycling can free in a shortage. */
typedef struct Gain {
    Worker *grower;          /* the leader or a protected worker, if its growth explains the shortage */
    uint64_t needed;         /* what the host lacks, or what the grower gained; or 0 */
    uint64_t total;          /* expected from all workers together */
    uint64_t settled_weight; /* of a typical worker, or 0 */
    bool may_try;            /* a worker may be recycled to find out what its replacement weighs */
} Gain;

/* What follows from the growth of the other workers during one's exit. */
typedef struct Projection {
    uint64_t excess;         /* what must be freed ahead of a shortage */
    uint64_t hold_threshold; /* the use from which growing workers are held */
    bool cannot_wait;        /* for a replacement to finish starting */

    /* Until then, a worker that grows past the weight with which the last leaking one started leaks too. */
    uint64_t suspect_until_usec, suspect_weight;
} Projection;

/* One turn with the lock of recycle.lock_command. */
typedef struct RecycleLock {
    uint64_t
        turn; /* the number of the turn that is wanted, or 0; the engine runs the command once for each */
    uint64_t granted_usec; /* set from outside: since when the lock is held, or 0 */
    bool in_use;           /* a worker is down, so the lock must outlast memgov */

    uint64_t n_turns, asked_usec;
    size_t n_recycles;
    bool logged_wait, logged_kept;
} RecycleLock;

/* What the restarts of the command of `run` have shown so far. */
typedef struct CommandHistory {
    uint64_t spacing_usec;                /* the least time from one start to the next */
    uint64_t next_start_usec;             /* the awaited replacement must not be started earlier */
    uint64_t retry_usec, retry_wait_usec; /* end and length of the pause after a start that failed */
    uint64_t start_weight, start_usec;    /* the last replacement's weight and age once it was ready, or 0 */
    uint64_t exit_mark, exit_peak;        /* the workload's use at the last signal, and the most since */
    uint64_t exit_room;                   /* what to leave free for an exit */
    bool exit_seen;
    bool has_doubled; /* the last, since it had started, when it was recycled for the budget */
    bool outgrows;    /* one that had doubled went on to fill the budget, so it is not merely large */
} CommandHistory;

typedef struct Recycle {
    Replacement *replacements;
    size_t n_replacements, replacements_capacity;
    size_t n_down;            /* workers told to exit, or about to be, and not yet replaced */
    uint64_t last_usec;       /* of the last recycle */
    uint64_t settled_usec;    /* PSI lags behind an exit, so pressure is ignored until then */
    unsigned n_missed;        /* replacements in a row that never came */
    bool suspended;           /* because of n_missed, or a worker that could not be told */
    bool keeps_last;          /* the master replaces no worker, and has only one left */
    bool paused;              /* for either reason */
    uint64_t unreplaced_usec; /* the master has forked none since a worker was recycled then; or 0 */
    uint64_t exit_usec;       /* how long recycled workers have lately taken to exit, or 0 */
    uint64_t started_weight;  /* of the last replacement that settled as it started, or 0 */
    uint64_t retry_usec;      /* when a pause ends by itself, or 0 */
    uint64_t retry_wait_usec; /* length of the last such pause; doubles each time */
    uint64_t missed_identity;
    unsigned n_useless; /* recycles in a row whose shared memory was not freed */
    bool room_coming;   /* a recycle is under way or awaited, so holding a worker can help */
    bool logged_limit_too_low;
    Reason logged; /* the last reason for not relieving the workload that was logged */
    uint64_t logged_until_usec;
    RecycleLock lock;

    CommandHistory command;

    /* Updated in each step; the gain only in a shortage. */
    Projection projection;
    Gain gain;

    /* Cached for one step, so that many recycles in it need only one pass over the workers. */
    Ranking heaviest; /* empty until it is needed */
} Recycle;

/* Follows the recycles that are under way, and then starts those that are due. */
void recycle_step(Governor *governor);
/* Whether that would pass this worker over, until it is measured again. */
bool recycle_worker_is_at_rest(const Governor *governor, const Worker *worker);

/* The weight above which this worker is recycled. */
uint64_t recycle_high(const Governor *governor, const Worker *worker);
/* When this worker reaches recycle.max_age, less its jitter; or NEVER. */
uint64_t recycle_aged_usec(const Governor *governor, const Worker *worker);
/* The same, but also a learnt limit that does not count against the worker now. */
uint64_t recycle_high_nominal(const Governor *governor, const Worker *worker);
/* Whether it was on trial, and has settled at a weight for which its forerunners were recycled. */
bool restart_loop_trial_succeeds(Governor *governor, Worker *worker);
size_t recycle_concurrency(const Governor *governor);

/* Reports the result of the hook in want.question. `yes` means busy, done or ready. */
void worker_answer(Worker *worker, bool yes, uint64_t now_usec);
/* Reports on want.connections. An idle moment counts only in the next step, which should follow at once. */
void worker_answer_connections(Worker *worker, bool serving, uint64_t now_usec);

/* The worker could not be told to exit, or its restart failed. `identity` is 0 in a pool. */
void recycle_failed(Governor *governor, pid_t pid, uint64_t identity);
/* Begins the grace of a command that gets no replacement. Its source tells it to exit. */
void recycle_dismiss(Governor *governor, Worker *worker);
/* Stops awaiting a unit's replacement, as when the operator stopped the unit. */
void recycle_forget(Governor *governor, uint64_t identity);
/* The same for a unit that was never told to exit, and so must not be killed when its grace ends. */
void recycle_withdraw(Governor *governor, uint64_t identity);
/* Lets recycling try again, as after a reload. The last worker of a master that replaces none still stays. */
void recycle_retry(Governor *governor);
/* The same, but also forgets what was learned about the master and about recycles that did not help. */
void recycle_resume(Governor *governor);

/* What a later daemon must put in `unreplaced_usec`. A replacement that is still awaited counts as missing.
 */
uint64_t recycle_unreplaced_usec(const Governor *governor);
