/*
 * The interface between the engine and whatever finds a workload's workers, measures them and acts on them.
 * There is one Source for each kind of [match], and one for the command of `memgov run`. Code outside a
 * source knows it only through this table.
 */
#pragma once

#include "events/event.h"
#include "linux/cgroup/cgroup-stat.h"
#include "linux/proc/proc-events.h"

typedef struct Workload Workload;
typedef struct IdleWatch IdleWatch;

/* The core's Worker, with what the engine needs to act on it. A source embeds it in an object of its own. */
typedef struct Member {
    Worker worker;
    Workload *workload;
    CgroupStat *group;     /* the worker's own cgroup, or NULL */
    uint64_t command_hash; /* of its whole command line, or 0 while that is unknown */
    Question asked;        /* what the running hook is to answer */
    IdleWatch *idle_watch; /* or NULL */
} Member;

static inline Member *member_of(Worker *worker)
{
    return CONTAINER_OF(worker, Member, worker);
}

/* Which processes get a signal. */
typedef enum Reach {
    REACH_TOP,    /* the worker's top process */
    REACH_ALL,    /* each of the worker's processes */
    REACH_MASTER, /* the process that forks the workers; there is no member */
} Reach;

/* Which processes a workload's PSI figures cover. */
typedef enum PressureScope {
    PRESSURE_UNKNOWN,
    PRESSURE_ENCLOSING, /* those of the cgroup that it is in, or of the host */
    PRESSURE_OWN,
} PressureScope;

typedef struct Source {
    /* Adds members and fills in the samples. Without `measure_all`, those with want.watch are enough,
     * and a source that measures only active workers may set sample.partial. */
    void (*observe)(Workload *workload, bool measure_all);
    /* Sets the limits and the freezing that the core wants. */
    void (*reconcile)(Workload *workload);
    /* Sends outcome->signal, and adds the PIDs that got it to the outcome. */
    int (*signal)(Workload *workload, Member *member, Reach reach, Outcome *outcome);
    int (*member_pids)(Member *member, Pids *pids);
    PressureScope (*pressure_scope)(const Workload *workload);
    void (*member_free)(Member *member);
    /* Removes all members, restores what the source changed, and frees source_data. */
    void (*free)(Workload *workload);

    /* The rest may be NULL. */

    int (*restart)(Member *member);
    /* Called once the step's decisions have been applied. */
    void (*applied)(Workload *workload);
    /* Gets the forks, execs and exits of the whole host, after engine_enable_proc_events(). */
    void (*proc_event)(Workload *workload, const ProcEvent *event);
    void (*policy_changed)(Workload *workload);
    /* Called after all policies have been reloaded, when a worker may have passed to another workload. */
    void (*reloaded)(Workload *workload);
    /* The member that this process is part of, or NULL. */
    Member *(*find_pid)(const Workload *workload, pid_t pid);
    /* Whether the source will take over this cgroup, which an earlier daemon made for the workload. */
    bool (*owns_cgroup)(const Workload *workload, const char *path);
} Source;
