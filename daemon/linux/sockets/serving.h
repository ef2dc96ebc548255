/* Tells whether a group of processes is serving a connection. docs/dev/connections.md gives the reasoning. */
#pragma once

#include "linux/proc/proc.h"
#include "linux/sockets/socket-state.h"

/* A Unix connection, and when it was first seen or last had data queued. */
typedef struct UnixConnection {
    uint64_t inode, active_usec;
    bool present;
} UnixConnection;

/* Start from zero, and keep it from one check to the next. */
typedef struct Serving {
    /* Set by the caller. */
    Pids pids;
    Pids relatives; /* other processes that may share its listeners, such as its master */

    uint64_t surveyed_usec;
    SocketFds held, held_after, held_by_relatives;
    ListenSockets listeners; /* those whose connections it may get */
    bool can_dump;
    UnixConnection *unix_connections;
    size_t n_unix_connections, unix_connections_capacity;
} Serving;

/* Returns 1 if they are serving, and 0 if not. It can block: use the thread pool. */
int serving_check(Serving *serving);
void serving_done(Serving *serving);

/* Whether the peer of an accepted TCP connection with empty queues waits for an answer. */
bool tcp_awaits_answer(const struct tcp_info *info);
