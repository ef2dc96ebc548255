/* Which sockets a process holds, and which ones listen in its network namespace. Both can block: see proc.h.
 */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

#define SOCKET_ADDRESS_SIZE 112

typedef struct SocketFd {
    uint64_t inode;
    pid_t pid;
    int fd;
} SocketFd;

/* Sorted by inode, with each socket once. */
typedef struct SocketFds {
    SocketFd *items;
    size_t n, capacity;
} SocketFds;

/* Replaces the list with the sockets of these processes. One that has exited holds none. */
int socket_fds_read(const pid_t *pids, size_t n_pids, SocketFds *fds);
const SocketFd *socket_fds_find(const SocketFds *fds, uint64_t inode);
void socket_fds_done(SocketFds *fds);

typedef struct ListenSocket {
    uint64_t inode;
    int family;
    uint16_t port;                     /* or 0 for a Unix socket */
    char address[SOCKET_ADDRESS_SIZE]; /* as ListenStream= takes it: 10.0.0.1:80, [::]:80, /path or @name */
} ListenSocket;

typedef struct ListenSockets {
    ListenSocket *items;
    size_t n, capacity;
} ListenSockets;

/* Replaces the list with the listening TCP and Unix sockets in the process's network namespace. */
int listen_sockets_read(pid_t pid, ListenSockets *sockets);
void listen_sockets_done(ListenSockets *sockets);
