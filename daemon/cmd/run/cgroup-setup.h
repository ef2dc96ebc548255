/* Creates the cgroups for `memgov run`: below memgov's own cgroup if allowed, else in a new systemd scope. */
#pragma once

#include "linux/cgroup/cgroup.h"

/*
 * Creates the workload's cgroups and moves `pid` into the leader's. On failure, `why_not` says what is
 * missing. `placeholder` is an idle process that keeps a new scope alive for as long as memgov runs.
 */
int cgroup_setup_prepare(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret_top,
                         Text *why_not);
