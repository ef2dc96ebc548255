/*
 * The guardian: a small process that undoes memgov's changes when memgov is killed, and lifts what would
 * stall a worker when memgov is stopped or hangs. It asks whether memgov is alive only when there is a reason
 * to, so an idle daemon has no wake-ups for it.
 */
#pragma once

#include "linux/child.h"

#define GUARDIAN_DATA_MAX 1000

typedef struct Guardian Guardian;

/* Runs in the guardian, which was forked earlier, so `data` must hold no descriptors or pointers. */
typedef void (*Undo)(const void *data);

/* If it sets `ret`, call guardian_stop() even on failure. */
int guardian_new(Children *children, sd_event *event, Guardian **ret);
/* Forks it, unless that is done. guardian_add() does so too, but by then memory may be short. */
int guardian_start(Guardian *guardian);
/* For a clean exit: ends the guardian without running the registered functions. */
void guardian_stop(Guardian *guardian);

/*
 * Registers an undo function; call this before making the change. Returns a positive undo id, or 0 for a NULL
 * guardian. The functions run newest first, except that a new one may reuse a removed one's place.
 */
int guardian_add(Guardian *guardian, Undo undo, const void *data, size_t size);
/* Returns 0, for `undo_id = guardian_remove(...)`. Ignores a NULL guardian and an id that is not positive. */
int guardian_remove(Guardian *guardian, int undo_id);

/*
 * Has the function also run if the event loop stands still, early enough to end a stall within
 * `max_stall_usec`. The guardian checks on the loop while something is `frozen`, and whenever a watched file
 * changes. Returns whether the function has run since the last call, so that the change must be made again.
 */
bool guardian_limit_stall(Guardian *guardian, int undo_id, uint64_t max_stall_usec, bool frozen);
/* Watches a cgroup's memory.events, until `fd` is closed. */
int guardian_watch(Guardian *guardian, int fd);
