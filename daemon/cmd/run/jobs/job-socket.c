#include "cmd/run/jobs/job-socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "linux/file.h"

int job_socket_listen(char ret_name[JOB_SOCKET_NAME_SIZE])
{
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    socklen_t size = sizeof(address);

    /* Autobind: the kernel picks an unused abstract name of five hexadecimal digits. */
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)) < 0 ||
        listen(fd, SOMAXCONN) < 0 || getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -errno;

    string_copy(ret_name, JOB_SOCKET_NAME_SIZE, address.sun_path + 1);
    return TAKE_FD(fd);
}

int job_socket_accept(int listen_fd, pid_t *ret_peer)
{
    _cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;

    *ret_peer = peer.pid;
    return TAKE_FD(fd);
}

int job_socket_connect(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    size_t n = strlen(name);
    if (n >= JOB_SOCKET_NAME_SIZE)
        return -ENAMETOOLONG;
    memcpy(address.sun_path + 1, name, n + 1);

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + n);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int job_socket_send(int fd, JobMessage message)
{
    message.version = JOB_PROTOCOL_VERSION;
    return send(fd, &message, sizeof(message), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int job_socket_receive(int fd, JobMessage *ret)
{
    char packet[sizeof(JobMessage) + 1];
    ssize_t n;
    do
        n = recv(fd, packet, sizeof(packet), 0);
    while (n < 0 && errno == EINTR);

    if (n < 0)
        return -errno;
    return n == 0 ? -ECONNRESET : job_message_parse(packet, (size_t)n, ret);
}
