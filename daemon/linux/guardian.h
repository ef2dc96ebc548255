/* The guardian: a small process that waits for `memgov run` to be killed, and then undoes its changes. */
#pragma once

#include "linux/child.h"

#define GUARDIAN_DATA_MAX 1000

typedef struct Guardian Guardian;

/* Runs in the guardian, which was forked at startup, so `data` must hold no descriptors or pointers. */
typedef void (*Undo)(const void *data);

int guardian_start(Children *children, Guardian **ret);
/* For a clean exit: ends the guardian without running the registered functions. */
void guardian_stop(Guardian *guardian);

/*
 * Registers an undo function; call this before making the change. Returns a positive undo id, or 0 for a NULL
 * guardian. The functions run newest first, except that a new one may reuse a removed one's place.
 */
int guardian_add(Guardian *guardian, Undo undo, const void *data, size_t size);
/* Returns 0, for `undo_id = guardian_remove(...)`. Ignores a NULL guardian and an id that is not positive. */
int guardian_remove(Guardian *guardian, int undo_id);
