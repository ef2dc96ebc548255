/* The queues and counters of other processes' stream sockets. */
#pragma once

#include <linux/tcp.h>

#include "linux/sockets/socket-list.h"

typedef struct SocketState {
    uint64_t inode;
    int family;
    uint16_t port;                  /* the local one, for TCP */
    char name[SOCKET_ADDRESS_SIZE]; /* the local one, for a Unix socket, as in ListenSocket.address */
    bool listens;
    bool has_input;  /* unread data, or connections that wait to be accepted */
    bool has_output; /* data that was not sent yet; on a Unix socket, that the peer has not read */
    struct tcp_info tcp;
} SocketState;

typedef void (*SocketVisit)(const SocketState *state, void *userdata);

/*
 * Visits the sockets of a family in the caller's network namespace, through sock_diag(7). That takes no
 * privilege. For TCP, it visits only those with the local port.
 */
int sockets_dump(int family, uint16_t port, SocketVisit visit, void *userdata);

/*
 * Visits the sockets in any network namespace, by duplicating each for a moment with pidfd_getfd(2). That
 * takes the right to trace their process.
 */
int sockets_inspect(const SocketFds *fds, SocketVisit visit, void *userdata);

/* Takes sun_path, in which an abstract name starts with a NUL. */
static inline void socket_state_set_name(SocketState *state, const char *path, size_t n)
{
    n = n > 0 && path[0] ? strnlen(path, n) : n;
    for (size_t i = 0; i < MIN(n, sizeof(state->name) - 1); i++)
        state->name[i] = (char)(path[i] ? path[i] : '@');
}
