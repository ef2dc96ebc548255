/*
 * Where no systemd delegates a cgroup, the daemon makes each workload's base (see subtree.h) itself, directly
 * below the root. Dismantling the subtree removes such a base too.
 */
#pragma once

#include "linux/cgroup/cgroup.h"

#define OWN_BASE_PREFIX "/memgov-adopted-"

/* The workload's cgroup, in its base. */
CgroupPath own_base_top(const char *workload);
/* Makes the base and the subtree in it, if they are missing. A failure is explained in `why_not`. */
int own_base_build(const char *top, Text *why_not);
bool base_is_own(const char *base);

/*
 * Whether a process may be taken from this cgroup into such a base: from the root, or from a group directly
 * below it, as OpenRC makes for a service, that sets no limit and is no container's.
 */
bool own_base_may_take(pid_t pid, const char *cgroup);
