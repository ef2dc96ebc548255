/* For the cgroup back end: the workload's cgroup, a cgroup in it for each worker, and their limits. */
#pragma once

#include "sources/tree/tree.h"

typedef struct WorkloadCgroup WorkloadCgroup;

/* One hard limit, and the thread that may be lowering it. */
typedef struct HardLimit {
    uint64_t bytes;
    bool lowering;
} HardLimit;

/* A worker's group. Slots are used again, since a removed group lives on for as long as its cache does. */
struct WorkerCgroup {
    WorkerCgroup *next, *prev;
    WorkloadCgroup *parent;
    Branch *branch;  /* or NULL */
    bool is_free;    /* seen to be empty */
    bool needs_thaw; /* used again, and not yet thawed for its new worker */
    bool is_lost;    /* somebody removed it */
    CgroupStat group;

    uint64_t high;
    int high_fd; /* so that the limit can be lifted with no descriptor to spare */
    HardLimit max;
    bool frozen, memory_low, cpu_weight_high;

    sd_event_source *events;
    uint64_t n_high, n_oom_kills;
    uint64_t n_oom_kills_logged;
    bool at_high;
};

struct WorkloadCgroup {
    Workload *workload;
    CgroupStat top;
    CgroupStat
        base; /* open when the base is the workload's alone: it holds what was charged before we came */
    WorkerCgroup *workers;
    WorkerCgroup *leader;
    unsigned next_number;

    HardLimit max;
    sd_event_source *events;
    bool event_pending; /* the kernel reported something since the last sample */
    int undo_id;
};

/* Takes over the groups that are there. */
int workload_cgroup_new(Workload *workload, const char *top, WorkloadCgroup **ret);
/* With `dismantle`, moves the processes back and removes the cgroups; else only lifts their limits. */
void workload_cgroup_free(WorkloadCgroup *parent, bool dismantle);

static inline WorkloadCgroup *workload_cgroup_of(const Tree *tree)
{
    return tree->backend_data;
}

/* The group whose figures are the workload's. */
static inline CgroupStat *workload_cgroup_whole(WorkloadCgroup *parent)
{
    return parent->base.path ? &parent->base : &parent->top;
}

void workload_cgroup_limit(WorkloadCgroup *parent, uint64_t max);
/* Readies the slots that have become empty, and removes those that are too many. */
void workload_cgroup_tidy(WorkloadCgroup *parent);

/* Gives the branch a free slot, or a new one. */
int worker_cgroup_provide(WorkloadCgroup *parent, Branch *branch);
void worker_cgroup_occupy(WorkerCgroup *cgroup, Branch *branch);
void worker_cgroup_vacate(WorkerCgroup *cgroup);
void worker_cgroup_limit(WorkerCgroup *cgroup, const WorkerWant *want);
void worker_cgroup_read_events(WorkerCgroup *cgroup);

/* place.c: moves each new process into its worker's cgroup. */
void tree_place(Tree *tree);
