/* A workload's policy and the host's configuration, as parsed. docs/policy.md describes each key. */
#pragma once

#include <sys/types.h>

#include "base/quantity.h"
#include "core/recycle/window.h"

#define POLICY_VERSION 1
#define ANY_USER ((uid_t)-1)
#define SIZE_AUTO (UNLIMITED - 1) /* workers.high = auto; no weight reaches it */

/* A size or a count, or else a share of some whole. */
typedef struct Amount {
    uint64_t value;
    bool is_share;
} Amount;

static inline uint64_t amount_of(Amount amount, uint64_t whole)
{
    return amount.is_share ? share_of(whole, (unsigned)amount.value) : amount.value;
}

typedef enum Mode {
    MODE_ENFORCE,
    MODE_OBSERVE,
} Mode;

typedef enum OverBudget {
    OVER_BUDGET_WARN,
    OVER_BUDGET_FAIL,
    OVER_BUDGET_KILL,
} OverBudget;

typedef enum SwapKind {
    SWAP_NONE,
    SWAP_ZRAM,
    SWAP_FILE,
} SwapKind;

typedef enum ThrottleMethod {
    THROTTLE_NONE,
    THROTTLE_JOBSERVER,
    THROTTLE_FREEZE,
    THROTTLE_SIGNAL,
    THROTTLE_COMMAND,
} ThrottleMethod;

typedef enum JobserverStyle {
    JOBSERVER_AUTO,
    JOBSERVER_FIFO,
    JOBSERVER_PIPE,
} JobserverStyle;

typedef enum RecycleMethod {
    RECYCLE_NONE,
    RECYCLE_SIGNAL,
    RECYCLE_RESTART,
    RECYCLE_COMMAND,
} RecycleMethod;

typedef enum ReliefMethod {
    RELIEF_NONE,
    RELIEF_SIGNAL,
    RELIEF_COMMAND,
    RELIEF_PRESSURE,
} ReliefMethod;

typedef enum BusyCheck {
    BUSY_CPU = 1 << 0,
    BUSY_CHILDREN = 1 << 1,
    BUSY_COMMAND = 1 << 2,
    BUSY_CONNECTIONS = 1 << 3,
} BusyCheck;

/* A size that is not set is UNLIMITED. Commands are argument vectors; they and the lists may be NULL. */
typedef struct Policy {
    char *name;

    struct {
        unsigned version;
        char *preset;
        Amount budget;
        OverBudget over_budget;
        Mode mode;
        bool warn_only; /* whatever the mode */
        int priority;
        bool tell_kernel; /* set oom_score_adj and memory.low by the priority */
        SwapKind swap;
        uint64_t swap_size;
        char *swap_directory;
        Amount go_memory_limit;
        bool tell_runtimes; /* set the variables that size heaps and count workers */
        bool huge_pages;
    } workload;

    struct {
        char *pool;
        char *pid_file;
        char **units;
        char **containers;
        char *command;
        char *user;
        uid_t uid; /* of `user`, or ANY_USER; the daemon fills it in */
    } match;

    struct {
        uint64_t high, max;
        uint64_t sustain_usec, max_stall_usec;
        char *command;
        char **protect;
        char **launchers; /* names of programs that, like the leader, only start workers */
    } workers;

    struct {
        unsigned threshold;
        uint64_t window_usec;
    } pressure;

    struct {
        bool enabled;
        uint64_t idle_usec; /* how long a worker must be idle before it is paged out */
        uint64_t start_deadline_usec;
        bool continuous;
        unsigned stall_target;
        uint64_t daily_writes;
    } reclaim;

    struct {
        ThrottleMethod method;
        JobserverStyle style;
        int down_signal, up_signal;
        char **down_command, **up_command;
        unsigned min;
        unsigned max;             /* 0: the number of CPUs for jobs, or a pool's original size */
        uint64_t settle_usec;     /* how long a pool must have room before it grows again */
        uint64_t max_freeze_usec; /* for a job that has a peer, who may time it out */
        bool remember;            /* keep each job's peak for the next run */
    } throttle;

    struct {
        ReliefMethod method;
        int signal;
        char **command;
        bool as_worker;         /* the command runs as the worker's user */
        uint64_t wait_usec;     /* for the weight to fall, once the worker has been asked */
        uint64_t interval_usec; /* the least time between two requests to one worker */
    } relief;

    struct {
        RecycleMethod method;
        int signal;
        char **command;
        uint64_t grace_usec;
        unsigned busy; /* of BusyCheck */
        char **busy_command;
        unsigned idle_processes; /* with BUSY_CHILDREN, a worker with more processes than this is busy */
        uint64_t max_wait_usec;
        Amount concurrency;
        uint64_t spacing_usec;         /* between two recycles that can wait */
        uint64_t replace_timeout_usec; /* 0: no replacement is expected */
        char **before_command, **ready_command;
        uint64_t hook_timeout_usec;
        uint64_t max_age_usec;   /* 0: none */
        unsigned max_age_jitter; /* the share of it by which a worker may go sooner */
        Window window;
        char **lock_command;
    } recycle;

    struct {
        bool detect;
        uint64_t window_usec;  /* the shortest history from which a leak is reported */
        uint64_t horizon_usec; /* recycle a leaking worker this long before its limit; 0: never early */
    } leak;

    struct {
        bool enabled;
        char **stop_command, **start_command;
        uint64_t settle_usec; /* how long the host must have room before a service is started again */
    } shed;

    /* How `memgov scan` recognises the program that a preset is made for. */
    struct {
        char **programs;
        unsigned min_workers;
        int master_handles; /* a signal, or 0 */
        char *requires;     /* a program that must be installed, or NULL */
        char *condition;    /* what recycling depends on, but cannot be seen from outside */
    } scan;

    char **environment;   /* NAME=VALUE */
    char **origins;       /* SECTION.KEY=FILE:LINE, only if there are drop-ins; a list may have several */
    unsigned unused_keys; /* see policy/unused-keys.h */
} Policy;

/* memgov.conf */
typedef struct HostConfig {
    struct {
        unsigned version;
        Amount reserve; /* 0: the host is not watched */
    } host;

    struct {
        char *file;
        uint64_t interval_usec;
    } metrics;

    struct {
        char *file;
        uint64_t size; /* 0: none is kept */
    } events;

    struct {

        uint64_t size; /* 0: none is kept */
        uint64_t keep_usec;
    } history;

    struct {
        char **command;
        unsigned burst;         /* calls that may follow each other at once */
        uint64_t interval_usec; /* after those, the time between calls */
        uint64_t timeout_usec;
    } notify;

    char **origins; /* as in a Policy */
} HostConfig;

/* The defaults, under which no work can be lost. They hold no allocated memory. */
extern const Policy policy_defaults;
extern const HostConfig host_config_defaults;

/* In a fleet, each worker is a unit or a container, and there is no leader. */
static inline bool policy_matches_fleet(const Policy *policy)
{
    return policy->match.units || policy->match.containers;
}

static inline bool policy_has_match(const Policy *policy)
{
    return policy->match.pool || policy->match.pid_file || policy_matches_fleet(policy) ||
           policy->match.command || policy->match.user;
}

static inline bool policy_tells_kernel(const Policy *policy)
{
    return policy->workload.tell_kernel && policy->workload.priority != 0 && policy_has_match(policy) &&
           policy->workload.mode == MODE_ENFORCE;
}

static inline bool policy_reclaims_continuously(const Policy *policy)
{
    return policy->reclaim.enabled && policy->reclaim.continuous;
}

/* Whether the workload gets memory.low. */
static inline bool policy_is_protected(const Policy *policy)
{
    return policy_tells_kernel(policy) && policy->workload.priority > 0;
}

/* Keeps the order of priorities of any size, and never reaches -1000, at which a leak could not be killed. */
static inline int policy_oom_score(const Policy *policy)
{
    int64_t priority = policy->workload.priority;
    return (int)(-1000 * priority / ((priority < 0 ? -priority : priority) + 10));
}

static inline bool policy_learns_high(const Policy *policy)
{
    return policy->workers.high == SIZE_AUTO;
}

/* Whether memgov sets no limit on the workload, and applies no remedy. */
static inline bool policy_observes(const Policy *policy)
{
    return policy->workload.mode == MODE_OBSERVE || policy->workload.warn_only;
}

static inline bool policy_runs_jobs(const Policy *policy)
{
    return policy->throttle.method == THROTTLE_JOBSERVER || policy->throttle.method == THROTTLE_FREEZE;
}
