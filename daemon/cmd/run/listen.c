#include "cmd/run/listen.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/strv.h"
#include "control/socket.h"
#include "linux/file.h"
#include "linux/log.h"

#define FORMS "use PORT, IPV4:PORT, [IPV6]:PORT, /PATH or @NAME"
#define SOCKET_NAME "listen"
#define SOCKET_MODE 0666 /* as SocketMode= has by default */
#define BACKLOG INT_MAX  /* the kernel lowers it to net.core.somaxconn */

static const char *local_parse(const char *text, ListenAddress *ret)
{
    size_t n = strlen(text);
    if (n < 2)
        return FORMS;
    if (n >= sizeof(ret->local.sun_path))
        return "a Unix socket's name may have 107 bytes at most";

    ret->local.sun_family = AF_UNIX;
    memcpy(ret->local.sun_path, text, n);
    ret->local.sun_path[0] = text[0] == '@' ? '\0' : '/';
    ret->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + n);
    return NULL;
}

static const char *host_parse(char *host, in_port_t port, ListenAddress *ret)
{
    size_t n = strlen(host);
    if (host[0] == '[' && host[n - 1] == ']') {
        struct sockaddr_in6 *address = (struct sockaddr_in6 *)&ret->storage;
        *address = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
        ret->size = sizeof(*address);
        host[n - 1] = '\0';
        return inet_pton(AF_INET6, host + 1, &address->sin6_addr) == 1 ? NULL : "that is no IPv6 address";
    }

    struct sockaddr_in *address = (struct sockaddr_in *)&ret->storage;
    *address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
    ret->size = sizeof(*address);
    return inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host, &address->sin_addr) == 1
               ? NULL
               : "the host must be an address in numbers; " FORMS;
}

const char *listen_address_parse(const char *text, ListenAddress *ret)
{
    *ret = (ListenAddress){ 0 };
    if (text[0] == '/' || text[0] == '@')
        return local_parse(text, ret);

    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    if (!digits[0] || digits[strspn(digits, DIGITS)])
        return FORMS;
    unsigned long port = strtoul(digits, NULL, 10);
    if (port < 1 || port > UINT16_MAX)
        return "a port is from 1 to 65535";

    char host[INET6_ADDRSTRLEN + 3] = "[::]";
    ret->is_port_only = !colon || colon == text;
    if (!ret->is_port_only)
        string_copy(host, MIN(sizeof(host), (size_t)(colon - text) + 1), text);
    return host_parse(host, htons((uint16_t)port), ret);
}

static int address_bind(const ListenAddress *address)
{
    int yes = 1, no = 0;
    _cleanup_close_ int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
        (address->is_port_only && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no)) < 0) ||
        bind(fd, &address->any, address->size) < 0 || listen(fd, BACKLOG) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static int path_listen(Sockets *sockets, const char *path)
{
    _cleanup_close_ int fd = socket_listen(path, SOCKET_MODE);
    int r = fd < 0 ? fd : strv_add(&sockets->paths, path);
    if (r < 0)
        return r;
    return fcntl(fd, F_SETFL, 0) < 0 || listen(fd, BACKLOG) < 0 ? -errno : TAKE_FD(fd);
}

static int address_listen(Sockets *sockets, const char *text)
{
    ListenAddress address;
    if (listen_address_parse(text, &address))
        return -EINVAL;
    if (text[0] == '/')
        return path_listen(sockets, text);

    int fd = address_bind(&address);
    if (fd != -EAFNOSUPPORT || !address.is_port_only)
        return fd;

    in_port_t port = ((struct sockaddr_in6 *)&address.storage)->sin6_port;
    address = (ListenAddress){ 0 };
    host_parse((char[]){ "0.0.0.0" }, port, &address);
    return address_bind(&address);
}

static void socket_add(Sockets *sockets, int fd, const char *name)
{
    text_addf(&sockets->names, "%s%s", sockets->n > 0 ? ":" : "", name);
    sockets->fds[sockets->n++] = fd;
}

int sockets_open(Sockets *sockets, char *const *addresses)
{
    /* Variables that are meant for another process stay as they are. */
    _cleanup_(strv_freep) char **names = NULL;
    int n = sd_listen_fds_with_names(false, &names);
    if (n < 0 && addresses)
        return log_errno(n, "cannot take over the sockets in LISTEN_FDS");

    sockets->n_inherited = (size_t)MAX(n, 0);
    sockets->fds = calloc(sockets->n_inherited + strv_length(addresses) + 1, sizeof(int));
    if (!sockets->fds)
        return log_errno(-ENOMEM, "cannot start");
    for (int i = 0; i < n; i++)
        socket_add(sockets, SD_LISTEN_FDS_START + i, names[i]);

    STRV_FOREACH(address, addresses) {
        int fd = address_listen(sockets, *address);
        if (fd < 0)
            return log_errno(fd, "cannot listen on %s", *address);
        socket_add(sockets, fd, SOCKET_NAME);
    }
    return sockets->names.cut ? log_errno(-ENOMEM, "cannot start") : 0;
}

void sockets_close(Sockets *sockets)
{
    STRV_FOREACH(path, sockets->paths)
        unlink(*path);
    ARRAY_FOREACH(fd, sockets->fds, sockets->n)
        fd_close(*fd);
    free(sockets->fds);
    text_done(&sockets->names);
    strv_free(sockets->paths);
}

void sockets_revive(const Sockets *sockets)
{
    for (size_t i = sockets->n_inherited; i < sockets->n; i++)
        listen(sockets->fds[i], BACKLOG);
}

int sockets_pass(const Sockets *sockets)
{
    if (sockets->n == 0)
        return 0;

    /* They were opened in rising order, so none is overwritten before it has been moved. */
    for (size_t i = 0; i < sockets->n; i++) {
        int fd = SD_LISTEN_FDS_START + (int)i;
        if (dup2(sockets->fds[i], fd) < 0 || fcntl(fd, F_SETFD, 0) < 0)
            return -errno;
    }
    return setenv("LISTEN_FDS", short_text("%zu", sockets->n).text, true) < 0 ||
                   setenv("LISTEN_PID", short_text("%d", getpid()).text, true) < 0 ||
                   setenv("LISTEN_FDNAMES", sockets->names.data, true) < 0 || unsetenv("LISTEN_PIDFDID") < 0
               ? -errno
               : 0;
}
