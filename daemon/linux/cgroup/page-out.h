/* Moves a cgroup's anonymous and shared memory to swap, through memory.reclaim. */
#pragma once

#include <stdatomic.h>

#include "base/quantity.h"

/* Returns 1 if memory.reclaim (Linux 5.19) is writable, 0 if not, or -ENOENT if the group is gone. */
int page_out_probe(const char *cgroup);

/* Blocks until `bytes` have left RAM, progress stops, or `cancelled` is set. `ret` is the amount moved. */
int page_out(const char *cgroup, uint64_t bytes, const atomic_bool *cancelled, uint64_t *ret);

/* One write to memory.reclaim, through cgroup_write(). Returns 1 if the kernel can spare the page cache. */
typedef int (*CgroupWriter)(const char *path, const char *name, const char *text);
int page_out_request(CgroupWriter writer, const char *cgroup, uint64_t bytes);
