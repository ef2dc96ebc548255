/* Starts a transient, delegated systemd scope: in the system manager for root, else in the user's. */
#pragma once

#include "linux/cgroup/cgroup.h"

#define SCOPE_PREFIX "memgov-run-"

/*
 * Moves two processes from memgov's cgroup into a new scope, and waits until that is done. The scope gets the
 * memory limits of the old cgroup, and stops with the service that memgov runs in.
 */
int scope_start(pid_t pid, pid_t placeholder, const char *workload, CgroupPath *ret, Text *error);
