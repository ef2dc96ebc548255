/* Reads the state of sockets through duplicates of their descriptors. */
#include <arpa/inet.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/sockets/socket-state.h"

static bool queue_has_data(int fd, unsigned long request)
{
    int n = 0;
    return ioctl(fd, request, &n) == 0 && n > 0;
}

/* Returns false for a socket that is neither TCP nor Unix. Nothing here changes it. */
static bool state_read(int fd, SocketState *state)
{
    union {
        struct sockaddr any;
        struct sockaddr_in inet; /* IPv6 has its port in the same place */
        struct sockaddr_un local;
    } address = { 0 };
    int listens = 0;
    socklen_t n_address = sizeof(address), n_info = sizeof(state->tcp), n_listens = sizeof(listens);
    if (getsockname(fd, &address.any, &n_address) < 0)
        return false;

    state->family = address.any.sa_family;
    if (state->family == AF_UNIX)
        socket_state_set_name(state, address.local.sun_path,
                              MIN(n_address, sizeof(address.local)) - offsetof(struct sockaddr_un, sun_path));
    else if (state->family == AF_INET || state->family == AF_INET6)
        state->port = ntohs(address.inet.sin_port);
    else
        return false;

    /* The queue comes first: a request that is read meanwhile then shows in the counters. */
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &n_listens);
    state->listens = listens;
    state->has_input =
        listens ? poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0 : queue_has_data(fd, SIOCINQ);
    state->has_output = !listens && queue_has_data(fd, state->family == AF_UNIX ? SIOCOUTQ : SIOCOUTQNSD);
    return state->family == AF_UNIX || getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state->tcp, &n_info) == 0;
}

/* Returns 0 if the socket is gone, or of another kind. */
static int socket_inspect(const SocketFd *held, SocketState *state)
{
    _cleanup_close_ int pidfd = (int)syscall(SYS_pidfd_open, held->pid, 0);
    _cleanup_close_ int fd = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, held->fd, 0);
    if (fd < 0)
        return errno == ESRCH || errno == EBADF ? 0 : -errno;

    struct stat status;
    *state = (SocketState){ .inode = held->inode };
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_ino == held->inode &&
           state_read(fd, state);
}

int sockets_inspect(const SocketFds *fds, SocketVisit visit, void *userdata)
{
    ARRAY_FOREACH(held, fds->items, fds->n) {
        SocketState state;
        int r = socket_inspect(held, &state);
        if (r < 0)
            return r;
        if (r > 0)
            visit(&state, userdata);
    }
    return 0;
}
