/* Reads OOM kill and page cache counters of the cgroup (v1 or v2) that memgov runs in, as in a container. */
#pragma once

#include "linux/cgroup/cgroup-stat.h"
#include "linux/proc/parse.h"

typedef struct OwnCgroup {
    int kills_fd; /* /proc/vmstat, if the cgroup has no OOM kill counter */
    int stat_fd;
    CgroupStat group; /* closed under cgroup v1 */
} OwnCgroup;

/* Counters whose file cannot be opened read as zero. */
void own_cgroup_open(OwnCgroup *own_cgroup);
void own_cgroup_close(OwnCgroup *own_cgroup);

/* What is charged to it and cannot simply be dropped, or 0 if that is unknown. */
uint64_t own_cgroup_used(OwnCgroup *own_cgroup);
uint64_t own_cgroup_oom_kills(const OwnCgroup *own_cgroup);
void own_cgroup_files(const OwnCgroup *own_cgroup, uint64_t *ret_cache, uint64_t *ret_refaults);
