/*
 * The lock keeper: a small process that is the parent of recycle.lock_command, and ends it once memgov has
 * closed its socket. So memgov's death frees the lock, but not while a recycled worker is still down.
 */
#pragma once

#include "linux/child.h"

typedef struct LockKeeperSetup {
    char *const *command, *const *ready_command; /* the second may be NULL */
    char *const *variables;
    uint64_t exit_usec, replace_usec; /* the longest that an exit, and then a replacement, may take */
    bool awaits_scope; /* memgov will move it to another cgroup, where the command is to start */
} LockKeeperSetup;

/* What memgov sends whenever it changes. The last one counts once the socket is closed. */
typedef struct LockUse {
    bool is_down;  /* a worker is out of service, and no replacement is ready */
    pid_t leaving; /* the worker, until it has exited; or 0 */
} LockUse;

/*
 * Returns the keeper's PID. It sends a byte on `ret_socket` when the command has printed a line, and exits
 * with the command's status if that ends by itself.
 */
pid_t lock_keeper_start(const Children *children, const LockKeeperSetup *setup, int *ret_socket);
