/* Reads the memory use of a cgroup, keeping its files open so that frequent reads are cheap. */
#pragma once

#include "linux/cgroup/cgroup.h"

typedef struct CgroupStat {
    char *path;
    int current_fd, stat_fd, swap_fd, cpu_fd;

    uint64_t charged; /* memory.current */
    uint64_t swapped;
    MemoryStat stat;
} CgroupStat;

#define CGROUP_STAT_CLOSED ((CgroupStat){ .current_fd = -1, .stat_fd = -1, .swap_fd = -1, .cpu_fd = -1 })

int cgroup_stat_open(CgroupStat *group, const char *path);
void cgroup_stat_close(CgroupStat *group);

/* Updates `charged`, which is cheap. Returns 1 if it changed. */
int cgroup_stat_read_current(CgroupStat *group);
/* Updates `stat` and `swapped`, at several times the cost. */
int cgroup_stat_read(CgroupStat *group);
/* Keeps cpu.stat open until the next function is called, since opening it costs several reads. */
uint64_t cgroup_stat_cpu_usec(CgroupStat *group);
void cgroup_stat_cpu_done(CgroupStat *group);

static inline uint64_t cgroup_stat_resident(const CgroupStat *group)
{
    return group->stat.anonymous + group->stat.shared + group->stat.kernel;
}

static inline uint64_t cgroup_stat_weight(const CgroupStat *group)
{
    return cgroup_stat_resident(group) + less_by(group->swapped, group->stat.swap_cached);
}

/* Memory in RAM that cannot simply be dropped, including all page tables. */
static inline uint64_t cgroup_stat_used(const CgroupStat *group)
{
    return MAX(less_by(group->charged, group->stat.cache + group->stat.swap_cached),
               cgroup_stat_resident(group));
}

/* For setting a hard limit: pages that were freed with MADV_FREE may have been written again. */
static inline uint64_t cgroup_stat_used_at_most(const CgroupStat *group)
{
    return cgroup_stat_used(group) + group->stat.lazy;
}
