/* One worker as the core sees it: its measurements, each stage's state, and the settings to apply to it. */
#pragma once

#include "base/strv.h"
#include "core/continuous.h"
#include "core/jobs/batch.h"
#include "core/leak/auto-high.h"
#include "core/leak/leak.h"
#include "core/limits.h"
#include "core/reclaim.h"
#include "core/recycle/recycle.h"
#include "core/trend.h"

/* What a new command has shown of being ready to serve. */
typedef enum Readiness {
    READINESS_UNKNOWN, /* it may never show anything */
    READINESS_AWAITED, /* an earlier one showed more */
    READINESS_SHOWN,
} Readiness;

/* Filled in from outside before each step. A worker that was not measured again keeps its sample. */
typedef struct WorkerSample {
    uint64_t usec;     /* when it was taken */
    uint64_t weight;   /* anonymous, shared and swapped memory, each page counted once */
    uint64_t resident; /* the part of the weight that is in RAM */
    uint64_t shared;   /* the part of the weight that is shared memory or tmpfs */
    uint64_t charged;  /* what counts towards memory.high: cache too, but not from before adoption */
    uint64_t cpu_usec; /* since any fixed moment; kept current only while want.cpu is set */
    uint64_t ceiling;  /* a hard limit that somebody else set on it alone, or 0 */
    unsigned n_processes;
    Reason blocked; /* why it must not be recycled now, however urgent that is; or REASON_NONE */
    /* Its engine kills it after the grace. A kill from here would leave it down, should the engine hang. */
    bool killed_by_restart;
    bool uncounted; /* n_processes is stale: a fleet counts only when a recycle depends on it */
    bool at_high;   /* it ran into memory.high since the last step */
    bool runnable;  /* a process of it uses or waits for a CPU; known only where /proc is read */
    bool top_gone;  /* the top process has exited, and only descendants are left */
    bool gone;      /* it has exited, and is removed after this step */
    bool dissolved; /* it is gone only in that its processes now count with others */

    /* Of a command. */
    Readiness readiness;
    bool sockets_held; /* by memgov, so that a replacement can listen beside it */

    /* Of a job, while want.probe is set. */
    bool is_blocked; /* all its threads wait, with no time limit, for something that another must do */
    bool listens;    /* on a socket */
    bool has_peer;   /* it takes tasks from its launcher, or talks over a socket */
} WorkerSample;

/* Which hook to run: recycle.busy_command, recycle.before_command or recycle.ready_command. */
typedef enum Question {
    QUESTION_NONE,
    QUESTION_BUSY,
    QUESTION_BEFORE,
    QUESTION_READY,
} Question;

/* Whether a worker is known not to be a master, which must never be recycled. */
typedef enum Role {
    ROLE_WORKER,
    ROLE_UNCHECKED, /* its source finds out, once a recycle waits with REASON_ASKING */
    ROLE_UNSURE,
} Role;

/* The state that the engine must bring about, before it applies the step's decisions. */
typedef struct WorkerWant {
    uint64_t high, max;
    bool frozen;
    bool memory_low;      /* at the budget, the kernel should take from the others first */
    bool cpu_weight_high; /* it should get CPU time ahead of the other workers */
    bool watch;           /* measure it at every step, even in a large workload */
    bool cpu;             /* measure its CPU time too */
    bool probe;           /* find out what it waits for */
    bool connections;     /* watch its sockets for an idle moment; see worker_answer_connections() */
    Question question;    /* stays set until worker_answer() */
} WorkerWant;

struct Worker {
    /* What identifies the worker; set from outside. */
    pid_t pid;
    char name[WORKER_NAME_SIZE];
    const char *unit;      /* or NULL */
    const char *container; /* the one that it is, or that its unit wraps; or NULL */
    const char *command;   /* its command line, or NULL while that is unknown */
    uint64_t identity;     /* only a worker with the same identity can replace it; 0 in a pool */
    uint64_t born_usec;
    bool is_leader;    /* stands for the leader, the launchers and whatever belongs to no worker */
    bool is_command;   /* one start of the command of `run`, which is restarted; the leader is then empty */
    bool is_protected; /* never signalled, frozen or held */
    bool
        may_hold_pool; /* its forks may be workers of their own, so workers.max is not set on them together */
    Role role;

    WorkerSample sample;
    WorkerWant want;

    /* The core's state between steps. */
    Trend trend;
    RecycleWorker recycle;
    ReliefWorker relief;
    LimitsWorker limits;
    BatchWorker batch;
    ReclaimWorker reclaim;
    ContinuousGroup *continuous; /* allocated from outside if it stands for such a group, or NULL */
    LeakWorker leak;
    AutoHighWorker auto_high;
    uint64_t overrun_usec; /* when it was killed for workload.over_budget, or 0 */
    size_t index;          /* in Governor.workers */
    bool is_active;        /* it is in Governor.active */
};

/* The name by which the operator knows it. */
static inline const char *worker_title(const Worker *worker)
{
    return worker->unit ?: worker->container ?: worker->name;
}

/* Whether one of the globs matches its unit or its container. */
static inline bool worker_is_named_in(const Worker *worker, char *const *globs)
{
    return (worker->unit && strv_match(globs, worker->unit)) ||
           (worker->container && strv_match(globs, worker->container));
}

static inline bool worker_was_told(const Worker *worker)
{
    return worker->recycle.signalled_usec > 0 && worker->recycle.phase != PHASE_RUNNING &&
           worker->recycle.phase != PHASE_WOULD_RECYCLE;
}

static inline bool worker_is_governable(const Worker *worker)
{
    return !worker->is_leader && !worker->is_protected && !worker->sample.gone;
}
