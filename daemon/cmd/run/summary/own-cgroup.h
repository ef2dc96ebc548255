/* The memory cgroup that memgov itself is in, v1 or v2, such as a container's. It is only read. */
#pragma once

#include "linux/proc/parse.h"

typedef struct OwnCgroup {
    int kills_fd; /* the host's counter where the group has none */
    int stat_fd;
} OwnCgroup;

/* What cannot be opened reads as zero. */
void own_cgroup_open(OwnCgroup *own_cgroup);
void own_cgroup_close(OwnCgroup *own_cgroup);

uint64_t own_cgroup_oom_kills(const OwnCgroup *own_cgroup);
void own_cgroup_files(const OwnCgroup *own_cgroup, uint64_t *ret_cache, uint64_t *ret_refaults);
