/* Reads the host's memory, swap and CPU count, and the memory limit that memgov itself runs under. */
#pragma once

#include "base/quantity.h"

uint64_t host_memory_total(void);
uint64_t host_memory_available(void);
/* One system call, so it is cheap enough for every step. */
void host_sysinfo(uint64_t *ret_swap_free, uint64_t *ret_shared);

/* The CPUs that this process can keep busy, by its affinity and its cgroups' quotas. */
unsigned host_cpus(void);
/* The tightest quota on a cgroup (v1 or v2) and those above it, rounded up to whole CPUs; or UNLIMITED. */
uint64_t cpu_quota_read(const char *mount, const char *path);

/* The tightest memory limit on this process, in cgroup v1 or v2; or UNLIMITED. */
uint64_t host_own_limit(void);
