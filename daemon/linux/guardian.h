/* A small process that outlives `run`, and undoes what a killed memgov left in place. */
#pragma once

#include "linux/child.h"

#define GUARDIAN_DATA_MAX 1000

typedef struct Guardian Guardian;

/* It runs in a fork made at the start, with no descriptors, so `data` can hold neither those nor pointers. */
typedef void (*Undo)(const void *data);

int guardian_start(Children *children, Guardian **ret);
/* For a clean exit: whatever is still listed is dropped. */
void guardian_stop(Guardian *guardian);

/*
 * List the undoing before the doing. Returns a positive ticket. With a NULL guardian both do nothing.
 * The latest are undone first, as a rule.
 */
int guardian_add(Guardian *guardian, Undo undo, const void *data, size_t size);
/* Returns 0, for `ticket = guardian_remove(...)`, and ignores a ticket that is not positive. */
int guardian_remove(Guardian *guardian, int undo_id);
