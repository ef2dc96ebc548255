/*
 * Creates and removes a workload's cgroups below a delegated cgroup, called the base:
 *
 *     BASE/memgov/             the workload, with the budget; called `top` below
 *     BASE/memgov/leader
 *     BASE/memgov/worker-N
 *
 * A base that holds other processes too gets BASE/memgov-PID instead. Those processes are moved to
 * BASE/memgov-outside, since a group that enables controllers for its children cannot hold processes.
 */
#pragma once

#include "linux/cgroup/cgroup.h"

#define SUBTREE_NAME "memgov"
#define SUBTREE_OUTSIDE "memgov-outside"
#define SUBTREE_CONTROL ".control" /* systemd's, for ExecReload= and the like */
#define SUBTREE_LEADER "leader"
#define SUBTREE_WORKER "worker-"

/*
 * Creates `top` and its leader group if missing. A base that `top` owns is emptied into the leader's. Only in
 * a shared base, which `run` enters before its event loop starts, can this wait.
 */
int subtree_build(const char *top);

/* Whether the base holds nothing but this workload. */
bool subtree_owns_base(const char *top);
CgroupPath subtree_base(const char *top);

/* Whether somebody else has made groups in the base, but for an undivided `subgroup`, which may be "". */
bool subtree_base_is_taken(const char *base, const char *subgroup);
/* Empties this child of the base, a DelegateSubgroup=, into the leader's group. Dismantling undoes that. */
int subtree_take_subgroup(const char *top, const char *subgroup);

/* Enables cpu.weight. Fails if the CPU controller is not delegated, or is off in a shared base. */
int subtree_share_cpu(const char *top);

/*
 * Thaws every group and resets memory.high, memory.low and cpu.weight. memory.max stays as a safeguard.
 * Goes on after an error, and returns the first.
 */
int subtree_lift(const char *top);

/*
 * Moves the processes back to the base, removes the groups, and restores the base's controllers. It does not
 * wait: -EBUSY means that a process is exiting, and so cannot be moved, or that another run has the base.
 */
int subtree_try_dismantle(const char *top);
/* The same, but it waits a while for those, so it is not for the event loop. */
int subtree_dismantle(const char *top);

/* True after subtree_build(), until an attempt to dismantle it. */
bool subtree_is_built(const char *top);
