/* Where the command of `run` gets its cgroups. */
#pragma once

#include "system/cgroup.h"

/* Builds the workload's groups, with the process in the leader's. On failure, `why_not` says what is missing.
 */
int site_prepare(pid_t pid, const char *workload, CgroupPath *ret_top, Text *why_not);
