/* What a pool's source keeps in /run for the next daemon, and gives back to a pool that it lets go. */
#pragma once

#include "engine/state-file.h"
#include "sources/tree/tree.h"

/* `mark` is as it was last stored. `name` is that of its file: the pool's unit, or else the workload's. */

/* For a tree that has just got its leader. */
void pool_mark_recall(PoolMark *mark, const char *name, Tree *tree);
/* After a step. */
void pool_mark_update(PoolMark *mark, const char *name, Workload *workload);
/* Once the tree has lost its leader, which may live on. */
void pool_mark_leave(PoolMark *mark, const char *name, Workload *workload, bool leader_ends);

/* Asks the master for the workers that memgov removed, and adds a clause about that to `outcome`. */
void pool_regrow(Tree *tree, Text *outcome);
