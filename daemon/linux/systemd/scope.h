/* A transient delegated scope, from the system's manager for root and from the user's for anybody else. */
#pragma once

#include "linux/cgroup/cgroup.h"

#define SCOPE_PREFIX "memgov-run-"

/*
 * Moves two processes from memgov's own cgroup into a new scope, and waits for that. The scope keeps the
 * limits of the place that it left, and ends with the service that memgov runs in.
 */
int scope_start(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret, Text *error);
