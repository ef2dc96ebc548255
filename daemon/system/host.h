/* How much the machine has, and how much of it we may use. */
#pragma once

#include "base/units.h"

uint64_t host_memory_total(void);
uint64_t host_memory_available(void);
uint64_t host_swap_free(void);
unsigned host_cpus(void);

/* The tightest memory limit on this process, in cgroup v1 or v2; or UNLIMITED. */
uint64_t host_own_limit(void);
