/* A cgroup that is measured often, with its files kept open. */
#pragma once

#include "linux/cgroup/cgroup.h"

typedef struct Group {
    char *path;
    int current_fd, stat_fd, swap_fd;

    uint64_t charged; /* memory.current */
    uint64_t swapped;
    MemoryStat stat;
} Group;

#define GROUP_CLOSED ((Group){ .current_fd = -1, .stat_fd = -1, .swap_fd = -1 })

int group_open(Group *group, const char *path);
void group_close(Group *group);

/* Updates `charged`, which is cheap. Returns 1 if it changed. */
int group_read_charge(Group *group);
/* Updates `stat` and `swapped`, at several times the cost. */
int group_read_stat(Group *group);
uint64_t group_cpu_usec(const Group *group);

static inline uint64_t group_resident(const Group *group)
{
    return group->stat.anonymous + group->stat.shared;
}

static inline uint64_t group_weight(const Group *group)
{
    return group_resident(group) + less_by(group->swapped, group->stat.swap_cached);
}

/* With the kernel's own memory for it, such as page tables. */
static inline uint64_t group_used(const Group *group)
{
    return MAX(less_by(group->charged, group->stat.cache + group->stat.swap_cached), group_resident(group));
}
