/* Moves a cgroup's memory out of RAM, through memory.reclaim. */
#pragma once

#include <stdatomic.h>

#include "linux/proc/parse.h"

/* Returns 1 if memory.reclaim (Linux 5.19) is writable, 0 if not, or -ENOENT if the group is gone. */
int page_out_probe(const char *cgroup);

/*
 * Blocks until `bytes` of anonymous and shared memory have left RAM, progress stops, or `cancelled` is set.
 * `ret` is the amount moved.
 */
int page_out(const char *cgroup, uint64_t bytes, const atomic_bool *cancelled, uint64_t *ret);

/* One write to memory.reclaim, through cgroup_write(). Returns 1 if the kernel can spare the page cache. */
typedef int (*CgroupWriter)(const char *path, const char *name, const char *text);
int page_out_request(CgroupWriter writer, const char *cgroup, uint64_t bytes);

typedef struct PageOutCost {
    uint64_t freed, cpu_usec;
} PageOutCost;

/* Asks once, for whatever the kernel finds coldest, cache included. Blocks. */
int page_out_cold(const char *cgroup, uint64_t bytes, PageOutCost *ret);

/* What has been paged out of a cgroup, and what that has cost it. */
typedef struct PagingStat {
    MemoryStat memory;
    uint64_t swapped, zswapped, zswap;
    uint64_t swap_refaults, stall_usec;
} PagingStat;

/* Returns -ENODATA if the group has no PSI, and -EACCES if it has no writable memory.reclaim. */
int paging_stat_read(const char *cgroup, PagingStat *ret);
