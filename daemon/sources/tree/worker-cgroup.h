/* For the cgroup back end: the workload's cgroup, a cgroup in it for each worker, and their limits. */
#pragma once

#include "sources/tree/tree.h"

typedef struct WorkloadCgroup WorkloadCgroup;

/* A cgroup's memory.max, and whether a thread is lowering it. */
typedef struct HardLimit {
    uint64_t bytes;
    bool lowering;
} HardLimit;

/* A worker's cgroup. It is reused, since a removed cgroup stays in the kernel while it has page cache. */
struct WorkerCgroup {
    WorkerCgroup *next, *prev;
    WorkloadCgroup *owner;
    Branch *branch;  /* or NULL */
    bool is_free;    /* seen to be empty */
    bool needs_thaw; /* used again, and not yet thawed for its new worker */
    bool is_lost;    /* somebody removed it */
    CgroupStat group;

    uint64_t high;
    int high_fd;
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
    CgroupStat base; /* above `top`, with the older charges; open only if nothing else is in it */
    WorkerCgroup *workers;
    WorkerCgroup *leader;
    unsigned next_number;

    uint64_t high, low;
    int high_fd;
    HardLimit max;
    sd_event_source *events;
    bool event_pending; /* the kernel reported something since the last sample */
    int undo_id;
};

/* Takes over the cgroups that exist in `top`. Unless `ret` is set to NULL, free it even on failure. */
int workload_cgroup_new(Workload *workload, const char *top, WorkloadCgroup **ret);
/* With `dismantle`, moves the processes back and removes the cgroups; else only lifts their limits. */
void workload_cgroup_free(WorkloadCgroup *owner, bool dismantle);

static inline WorkloadCgroup *workload_cgroup_of(const Tree *tree)
{
    return tree->backend_data;
}

/* The group whose figures are the workload's. */
static inline CgroupStat *workload_cgroup_whole(WorkloadCgroup *owner)
{
    return owner->base.path ? &owner->base : &owner->top;
}

void workload_cgroup_limit(WorkloadCgroup *owner, const GovernorWant *want);
/* The guardian has lifted the limits, so they must all be written again. */
void workload_cgroup_forget_lifted(WorkloadCgroup *owner);
/* Call it after worker_cgroup_limit() for each worker. */
void workload_cgroup_protect(WorkloadCgroup *owner);
/* Marks emptied worker cgroups as free for reuse, and removes the surplus. */
void workload_cgroup_tidy(WorkloadCgroup *owner);

/* Gives the branch a free cgroup, or a new one. */
int worker_cgroup_provide(WorkloadCgroup *owner, Branch *branch);
void worker_cgroup_occupy(WorkerCgroup *cgroup, Branch *branch);
void worker_cgroup_vacate(WorkerCgroup *cgroup);
void worker_cgroup_limit(WorkerCgroup *cgroup, const WorkerWant *want);
void worker_cgroup_read_events(WorkerCgroup *cgroup);

/* place.c: moves each new process into its worker's cgroup. */
void tree_place(Tree *tree);
