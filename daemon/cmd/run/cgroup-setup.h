/* Where the command of `run` gets its cgroups. */
#pragma once

#include "linux/cgroup/cgroup.h"

/*
 * Builds the workload's groups, with the process in the leader's. On failure, `why_not` says what is missing.
 * The keeper is an idle process that lives as long as memgov does.
 */
int cgroup_setup_prepare(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret_top,
                         Text *why_not);
