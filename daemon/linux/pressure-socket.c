#include "linux/pressure-socket.h"

#include <limits.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/list.h"
#include "linux/file.h"

/* Anybody may connect, since a process may do so before it is governed. No user can take every place. */
#define WATCHERS_MAX 8192
#define USER_DIVISOR 4
#define ACCEPTS_PER_SECOND 1000 /* also ends the spinning when no descriptor is left */
#define STORED_MAX 512          /* FileDescriptorStoreMax= in memgov.service */

typedef struct Watcher {
    struct Watcher *next, *prev;
    PressureSocket *socket;
    sd_event_source *source;
    struct ucred peer;
    bool is_stored; /* systemd has a copy of the descriptor, which it drops at the hangup */
} Watcher;

struct PressureSocket {
    sd_event_source *listener;
    struct sockaddr_un address;
    bool is_temporary;
    Watcher *watchers;
    size_t n_stored;
};

static void watcher_free(Watcher *watcher)
{
    LIST_REMOVE(watcher->socket->watchers, watcher);
    watcher->socket->n_stored -= watcher->is_stored;
    sd_event_source_disable_unref(watcher->source);
    free(watcher);
}

static int on_hangup(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                     void *userdata)
{
    watcher_free(userdata);
    return 0;
}

static bool has_place_for(const PressureSocket *socket, uid_t uid)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    size_t max = (size_t)MIN(files.rlim_cur / 2, WATCHERS_MAX), n = 0, n_own = 0;
    LIST_FOREACH(watcher, socket->watchers) {
        n++;
        n_own += watcher->peer.uid == uid;
    }
    return n < max && (n_own < max / USER_DIVISOR || uid == geteuid());
}

/* Takes `connection`. What a process writes is meant for a PSI file, and is never read. */
static Watcher *watcher_add(PressureSocket *socket, int connection)
{
    _cleanup_close_ int fd = connection;
    _cleanup_free_ Watcher *watcher = calloc(1, sizeof(Watcher));
    sd_event *event = sd_event_source_get_event(socket->listener);
    if (!watcher ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &watcher->peer, &(socklen_t){ sizeof(struct ucred) }) < 0 ||
        !has_place_for(socket, watcher->peer.uid) ||
        sd_event_add_io(event, &watcher->source, fd, 0, on_hangup, watcher) < 0)
        return NULL;

    sd_event_source_set_io_fd_own(watcher->source, true);
    TAKE_FD(fd);
    watcher->socket = socket;
    LIST_PREPEND(socket->watchers, watcher);
    return TAKE_PTR(watcher);
}

static void watcher_note_stored(Watcher *watcher)
{
    watcher->is_stored = true;
    watcher->socket->n_stored++;
}

/*
 * A connection must outlive a restart of the daemon. sd-event never connects again, and takes the end of the
 * stream for pressure that never ends.
 */
static int on_connection(_unused_ sd_event_source *listener, int listen_fd, _unused_ uint32_t events,
                         void *userdata)
{
    PressureSocket *socket = userdata;
    int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    Watcher *watcher = fd < 0 ? NULL : watcher_add(socket, fd);
    if (watcher && !socket->is_temporary && socket->n_stored < STORED_MAX &&
        sd_pid_notify_with_fds(0, false, "FDSTORE=1", &fd, 1) > 0)
        watcher_note_stored(watcher);
    return 0;
}

void pressure_socket_adopt(PressureSocket *socket, int fd)
{
    Watcher *watcher = watcher_add(socket, fd);
    if (watcher)
        watcher_note_stored(watcher);
}

/* The protocol has no abstract names. Workers may have changed their user, so all may enter the directory. */
static int temporary_path_make(char *path, size_t size)
{
    static const char name[] = "/pressure";
    const char *parents[] = { getenv("TMPDIR"), "/tmp", "/dev/shm" };
    int r = -ENOENT;
    ARRAY_FOREACH(parent, parents, ELEMENTSOF(parents)) {
        char real[PATH_MAX];
        if (!*parent || !realpath(*parent, real))
            continue;
        size_t n = (size_t)snprintf(path, size, "%s/memgov-XXXXXX", real);
        r = n + sizeof(name) > size ? -ENAMETOOLONG : mkdtemp(path) ? 0 : -errno;
        if (r == 0) {
            chmod(path, 0711);
            memcpy(path + n, name, sizeof(name));
            break;
        }
    }
    return r;
}

static int listener_open(PressureSocket *self, sd_event *event)
{
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(self->address.sun_path);
    if (fd < 0 || bind(fd, (struct sockaddr *)&self->address, sizeof(self->address)) < 0 ||
        chmod(self->address.sun_path, 0666) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;

    int r = sd_event_add_io(event, &self->listener, fd, EPOLLIN, on_connection, self);
    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(self->listener, true);
    TAKE_FD(fd);
    return sd_event_source_set_ratelimit(self->listener, MSEC(100), ACCEPTS_PER_SECOND / 10);
}

int pressure_socket_new(sd_event *event, const char *path, PressureSocket **ret)
{
    _cleanup_free_ PressureSocket *socket = malloc(sizeof(PressureSocket));
    if (!socket)
        return -ENOMEM;

    *socket = (PressureSocket){ .address.sun_family = AF_UNIX, .is_temporary = !path };
    int r = 0;
    if (path)
        string_copy(socket->address.sun_path, sizeof(socket->address.sun_path), path);
    else
        r = temporary_path_make(socket->address.sun_path, sizeof(socket->address.sun_path));
    if (r < 0)
        return r;

    r = listener_open(socket, event);
    if (r < 0)
        pressure_socket_free(TAKE_PTR(socket));
    else
        *ret = TAKE_PTR(socket);
    return MIN(r, 0);
}

void pressure_socket_free(PressureSocket *socket)
{
    if (!socket)
        return;

    LIST_FOREACH(watcher, socket->watchers)
        watcher_free(watcher);
    sd_event_source_disable_unref(socket->listener);
    unlink(socket->address.sun_path);
    if (socket->is_temporary) {
        *strrchr(socket->address.sun_path, '/') = '\0';
        rmdir(socket->address.sun_path);
    }
    free(socket);
}

const char *pressure_socket_path(const PressureSocket *socket)
{
    return socket->address.sun_path;
}

bool pressure_socket_has(const PressureSocket *socket, pid_t pid)
{
    LIST_FOREACH(watcher, socket->watchers)
        if (watcher->peer.pid == pid)
            return true;
    return false;
}

bool pressure_socket_notify(const PressureSocket *socket, pid_t pid)
{
    bool sent = false;
    LIST_FOREACH(watcher, socket->watchers)
        if (watcher->peer.pid == pid)
            sent |=
                send(sd_event_source_get_io_fd(watcher->source), "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
    return sent;
}
