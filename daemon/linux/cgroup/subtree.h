/*
 * The groups that memgov makes below a delegated cgroup, the base:
 *
 *     BASE/memgov/             the workload, with the budget
 *     BASE/memgov/leader
 *     BASE/memgov/worker-N
 *
 * A base that holds other processes too gets BASE/memgov-PID instead. Those processes wait in
 * BASE/memgov-outside meanwhile, since a group with limited children cannot hold any itself.
 */
#pragma once

#include "linux/cgroup/cgroup.h"

#define SUBTREE_NAME "memgov"
#define SUBTREE_OUTSIDE "memgov-outside"
#define SUBTREE_LEADER "leader"
#define SUBTREE_WORKER "worker-"

/* Makes the workload's and the leader's group, or finds them there. All in a sole owner's base move in. */
int subtree_build(const char *top);

/* Whether its base holds nothing but the workload. */
bool subtree_owns_base(const char *top);
CgroupPath subtree_base(const char *top);

/* Whether somebody else has made groups in the base. */
bool subtree_base_is_taken(const char *base);

/* Gives every group a cpu.weight. That fails where the CPU controller is not delegated, or off in a shared
 * base. */
int subtree_share_cpu(const char *top);

/* Thaws every group, and ends its memory.high and its favours. The hard limits stay, as a backstop. */
void subtree_lift(const char *top);

/* Puts the processes back in the base, and leaves that as it was found. */
int subtree_dismantle(const char *top);
