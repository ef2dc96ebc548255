/* Which process leads a service's pool, and from when it may be moved. */
#pragma once

#include "linux/proc/proc.h"

/*
 * For a service whose main process systemd does not know. Of the processes in the cgroup and below whose
 * parent is outside it, returns the one with the most children, or else the oldest; or 0 if there is none.
 */
pid_t leader_find(const char *cgroup);

/*
 * Whether systemd is still setting up this main process of a service of this Type=. That includes joining the
 * service's cgroup, which fails once the cgroup has enabled a controller for its children.
 */
bool leader_is_starting(pid_t pid, const ProcStat *stat, const char *type);
