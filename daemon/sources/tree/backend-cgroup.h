/* The cgroup back end: a workload's group, and a slot in it for each worker. */
#pragma once

#include "engine/workload.h"

typedef struct Branch Branch;
typedef struct Placement Placement;
typedef struct Slot Slot;

/* One hard limit, and the thread that may be lowering it. */
typedef struct HardLimit {
    uint64_t bytes;
    bool lowering;
} HardLimit;

/* A worker's group. Slots are used again, since a removed group lives on for as long as its cache does. */
struct Slot {
    Slot *next, *prev;
    Placement *placement;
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

struct Placement {
    Workload *workload;
    CgroupStat top;
    CgroupStat
        base; /* open when the base is the workload's alone: it holds what was charged before we came */
    Slot *slots;
    Slot *leader;
    unsigned next_number;

    HardLimit max;
    sd_event_source *events;
    bool event_pending; /* the kernel reported something since the last sample */
    bool unit_stopping; /* systemd is about to remove the groups, so taking them down would only hold the loop
                         */
    int undo_id;
};

/* Takes over the groups that are there. */
int placement_new(Workload *workload, const char *top, Placement **ret);
/* Puts the processes back where they were. */
void placement_free(Placement *placement);

/* The group whose figures are the workload's. */
static inline CgroupStat *placement_whole(Placement *placement)
{
    return placement->base.path ? &placement->base : &placement->top;
}

void placement_limit(Placement *placement, uint64_t max);
/* Readies the slots that have become empty, and removes those that are too many. */
void placement_tidy(Placement *placement);

/* Gives the branch a free slot, or a new one. */
int slot_provide(Placement *placement, Branch *branch);
void slot_occupy(Slot *slot, Branch *branch);
void slot_vacate(Slot *slot);
void slot_limit(Slot *slot, const WorkerWant *want);
void slot_read_events(Slot *slot);
