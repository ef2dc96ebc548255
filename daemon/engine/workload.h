/*
 * What one policy governs. Each step observes, decides, and applies.
 * Its Source finds and handles the workers, and its Features add to the step.
 */
#pragma once

#include "base/list.h"
#include "engine/engine.h"
#include "linux/cgroup/cgroup-stat.h"
#include "linux/cgroup/psi.h"

typedef struct Process Process;

/* The engine's side of a worker. A Source embeds it in an object of its own. */
typedef struct Member {
    Worker worker;
    Workload *workload;
    const CgroupStat *group; /* its own cgroup, or NULL */
    uint64_t command_hash;   /* of its whole command line, or 0 while that is unknown */
    Question asked;          /* of the hook that is running */
} Member;

static inline Member *member_of(Worker *worker)
{
    return CONTAINER_OF(worker, Member, worker);
}

typedef enum Reach {
    REACH_TOP,    /* its top process */
    REACH_ALL,    /* each of its processes */
    REACH_MASTER, /* with no member: the process that forks the workers */
} Reach;

typedef struct Source {
    /* Adds members, and fills in the samples. Without `census`, the watched workers are enough. */
    void (*observe)(Workload *workload, bool measure_all);
    /* Brings about what the governor and its workers want. */
    void (*reconcile)(Workload *workload);
    int (*signal)(Workload *workload, Member *member, Reach reach, Outcome *outcome);
    int (*restart)(Member *member);                                      /* may be NULL */
    void (*proc_event)(Workload *workload, const ProcEvent *proc_event); /* may be NULL */
    void (*policy_changed)(Workload *workload);                          /* may be NULL */
    void (*member_free)(Member *member);
    /* Removes its members, restores what it changed, and frees source_data. */
    void (*free)(Workload *workload);
} Source;

typedef struct Feature Feature;

/* Each may be NULL. Members may be added or removed only in `sampled` and outside a step. */
typedef struct FeatureOps {
    void (*sampled)(Feature *feature); /* before the core decides: may amend the samples */
    void (*decided)(Feature *feature, Decision *decision); /* before it is applied; REASON_NONE drops it */
    void (*logged)(Feature *feature, const Event *event);
    void (*stepped)(Feature *feature);
    void (*process_gone)(Feature *feature, const Process *process);
    void (*proc_event)(Feature *feature, const ProcEvent *proc_event); /* of any process on the host */
    void (*member_gone)(Feature *feature, Member *member);
    void (*finished)(Feature *feature,
                     int *status);  /* `run` only, after the last step: may change the status */
    void (*free)(Feature *feature); /* before the source is freed */
} FeatureOps;

/* Embed it in an object of your own. */
struct Feature {
    const FeatureOps *ops;
    Workload *workload;
    Feature *next, *prev;
};

#define FEATURES_CALL(workload, callback, ...)  \
    LIST_FOREACH(feature, (workload)->features) \
        if (feature->ops->callback)             \
    feature->ops->callback(feature, ##__VA_ARGS__)

struct Workload {
    Workload *next, *prev;
    Engine *engine;
    Policy *policy;
    Governor governor;

    const Source *source;
    void *source_data;
    Feature *features;

    uint64_t ceiling;  /* the tightest limit that somebody else set on it, or UNLIMITED */
    uint64_t fallback; /* the budget when there is neither that nor one in the policy */
    uint64_t reserved; /* of the budget, for memory that its cgroup is not charged for */
    bool paused;       /* by the operator */
    uint64_t watch_only_until_usec;

    sd_event_source *timer;
    uint64_t due_usec;       /* of the next step */
    uint64_t rested_usec;    /* no wake-up brings a step before this */
    uint64_t warned_usec[8]; /* by the hash of the complaint */
    uint64_t host_total;
};

/* Takes the policy, even on failure. Give it a source, and then wake it. */
int workload_new(Engine *engine, Policy *policy, Workload **ret);
void workload_free(Workload *workload);
/* Takes the policy, even on failure. */
int workload_set_policy(Workload *workload, Policy *policy);

void workload_add_feature(Workload *workload, Feature *feature, const FeatureOps *ops);
Feature *workload_find_feature(const Workload *workload, const FeatureOps *ops);
int workload_add_member(Workload *workload, Member *member);
/* The usual way is to set sample.gone, which lets the core see it go. */
void workload_remove_member(Workload *workload, Member *member);

uint64_t workload_budget(const Workload *workload);

/* Opens a cgroup's pressure file with the policy's alarm, or warns that it cannot. Set the handler first. */
void workload_watch_psi(Workload *workload, Psi *psi, const char *cgroup);

/* Asks for a step soon, or by some time; or takes one now. */
void workload_wake(Workload *workload);
void workload_wake_by(Workload *workload, uint64_t usec);
void workload_step(Workload *workload);

/* Logs something that the core did not decide. */
void workload_report(Workload *workload, const Decision *decision, const Outcome *outcome);
/* Logs a failure, unless its like was logged a moment ago. `error` is a negative errno, or 0. */
void workload_warn_ratelimited(Workload *workload, Reason reason, int error, const char *format, ...)
    _printf_(4, 5);

/* apply.c */
void decision_apply(Workload *workload, Decision *decision);

/* hooks.c: starts the hook for want.question, unless it runs. */
void member_ask(Member *member);
int member_run_recycle_command(Member *member, const Decision *decision);
int workload_run_throttle_command(Workload *workload, const Decision *decision);
