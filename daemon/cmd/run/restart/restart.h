/*
 * recycle.method = restart under `run`. The core decides when the command goes, and whether its replacement
 * starts first; this starts the replacements, and tells whose exit ends the run.
 */
#pragma once

#include "cmd/run/command.h"
#include "sources/tree/tree.h"

typedef struct Restarter Restarter;

int restarter_new(Tree *tree, Command *command, Restarter **ret);
void restarter_free(Restarter *restarter);

/* The first start, in two halves, between which the caller attaches the tree. */
pid_t restarter_fork(Restarter *restarter);
int restarter_add(Restarter *restarter, const char *cgroup, Branch **ret);

/* The parts of the Source. */
void restarter_sample(Restarter *restarter);
int restarter_signal(Restarter *restarter, Member *member, Reach reach, Outcome *outcome);
void restarter_apply(Restarter *restarter);
void restarter_member_gone(Restarter *restarter, const Member *member);

/* Passes on a signal that memgov got. After one that means stop, nothing is started any more. */
void restarter_pass_on(Restarter *restarter, int signal, bool group_has_it);

/* Whether the run is over. Only then are the wait status and the largest process's size filled in. */
bool restarter_has_ended(const Restarter *restarter, int *ret_wait_status, uint64_t *ret_rss_max);
