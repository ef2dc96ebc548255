#include "linux/guardian.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux/file.h"

#define ENTRIES_MAX 8192

#define CHECK_INTERVAL_MSEC 250
/* A busy event loop is not taken for a hung one before this. */
#define HUNG_MIN_USEC SECONDS(1)

/* The guardian's descriptors. */
enum {
    SOCKET_FD,
    EPOLL_FD,
};

typedef struct UndoEntry {
    _Atomic(Undo) undo;
    atomic_uint hung_msec; /* run it once the loop has not answered for this long; 0: only after an exit */
    atomic_bool frozen, has_run;
    _Alignas(max_align_t) char data[GUARDIAN_DATA_MAX];
} UndoEntry;

/* Lives in memory shared by memgov and the guardian, so registering needs no message and cannot block. */
struct Guardian {
    Children *children;
    pid_t pid;
    sd_event_source *socket; /* the guardian sends a byte, and the event loop sends one back */
    int its_fd;              /* the other end, until the guardian is started */
    int epoll_fd;            /* of the watched files; the guardian has the same instance */
    atomic_int n_entries;
    UndoEntry entries[ENTRIES_MAX];
};

/* Returns 1 for a message, 0 for a timeout or a change in a watched file, or -EPIPE once memgov has exited.
 */
static int message_await(int timeout_msec, bool or_watched_file)
{
    char bytes[64];
    struct pollfd fds[] = { { SOCKET_FD, POLLIN, 0 }, { EPOLL_FD, POLLIN, 0 } };
    if (poll(fds, or_watched_file ? 2 : 1, timeout_msec) <= 0 || !fds[0].revents)
        return 0;
    return read(SOCKET_FD, bytes, sizeof(bytes)) > 0 ? 1 : -EPIPE;
}

static int reason_await(const Guardian *guardian)
{
    bool frozen = false;
    ARRAY_FOREACH(entry, guardian->entries, guardian->n_entries)
        frozen |= entry->undo && entry->frozen;
    int r = message_await(frozen ? 0 : -1, true);

    struct epoll_event event;
    while (epoll_wait(EPOLL_FD, &event, 1, 0) > 0)
        continue;
    return r;
}

/* Waits for the event loop to answer, and runs each function whose time comes meanwhile. */
static int loop_check(Guardian *guardian)
{
    send(SOCKET_FD, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    for (uint64_t waited_msec = 0;; waited_msec += CHECK_INTERVAL_MSEC) {
        int r = message_await(CHECK_INTERVAL_MSEC, false);
        if (r != 0)
            return r;

        ARRAY_FOREACH(entry, guardian->entries, guardian->n_entries) {
            Undo undo = entry->undo;
            if (undo && entry->hung_msec > waited_msec &&
                entry->hung_msec <= waited_msec + CHECK_INTERVAL_MSEC) {
                undo(entry->data);
                entry->has_run = true;
            }
        }
    }
}

static _Noreturn void guardian_main(Guardian *guardian, int fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    helper_rename("mg-guardian");
    fds_keep((int[]){ [SOCKET_FD] = fd, [EPOLL_FD] = guardian->epoll_fd }, 2);

    while (reason_await(guardian) >= 0 && loop_check(guardian) >= 0 &&
           message_await(CHECK_INTERVAL_MSEC, false) >= 0)
        continue;

    for (int i = guardian->n_entries - 1; i >= 0; i--) {
        Undo undo = guardian->entries[i].undo;
        if (undo)
            undo(guardian->entries[i].data);
    }
    _exit(EXIT_SUCCESS);
}

static void guardian_wake(const Guardian *guardian)
{
    send(sd_event_source_get_io_fd(guardian->socket), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int on_check(sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    char bytes[64];
    if (read(fd, bytes, sizeof(bytes)) <= 0)
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    guardian_wake(userdata);
    return 0;
}

int guardian_new(Children *children, sd_event *event, Guardian **ret)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
        return -errno;
    _cleanup_close_ int ours = fds[0], theirs = fds[1];

    Guardian *guardian = mmap(NULL, sizeof(Guardian), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (guardian == MAP_FAILED)
        return -errno;

    *ret = guardian;
    guardian->children = children;
    guardian->its_fd = TAKE_FD(theirs);
    guardian->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int r = guardian->epoll_fd < 0
                ? -errno
                : sd_event_add_io(event, &guardian->socket, ours, EPOLLIN, on_check, guardian);
    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(guardian->socket, true);
    TAKE_FD(ours);
    return 0;
}

int guardian_start(Guardian *guardian)
{
    if (guardian->pid > 0)
        return 0;

    /* The Guardian is shared, so the child must not look there for what is changed below. */
    int fd = guardian->its_fd;
    pid_t pid = fork();
    if (pid == 0)
        guardian_main(guardian, fd);
    if (pid < 0)
        return -errno;
    guardian->pid = pid;
    guardian->its_fd = fd_close(fd);
    return child_watch(guardian->children, pid, NULL, NULL);
}

void guardian_stop(Guardian *guardian)
{
    if (!guardian)
        return;

    child_end(guardian->children, guardian->pid);
    sd_event_source_disable_unref(guardian->socket);
    fd_close(guardian->its_fd);
    fd_close(guardian->epoll_fd);
    munmap(guardian, sizeof(Guardian));
}

int guardian_add(Guardian *guardian, Undo undo, const void *data, size_t size)
{
    if (!guardian)
        return 0;
    if (size > GUARDIAN_DATA_MAX)
        return -E2BIG;
    int r = guardian_start(guardian);
    if (r < 0)
        return r;

    int i = 0;
    while (i < guardian->n_entries && guardian->entries[i].undo)
        i++;
    if (i == ENTRIES_MAX)
        return -ENOSPC;

    guardian->entries[i].hung_msec = 0;
    guardian->entries[i].frozen = guardian->entries[i].has_run = false;
    memcpy(guardian->entries[i].data, data, size);
    guardian->n_entries = MAX(guardian->n_entries, i + 1);
    guardian->entries[i].undo = undo;
    return i + 1;
}

int guardian_remove(Guardian *guardian, int undo_id)
{
    if (guardian && undo_id > 0)
        guardian->entries[undo_id - 1].undo = NULL;
    return 0;
}

bool guardian_limit_stall(Guardian *guardian, int undo_id, uint64_t max_stall_usec, bool frozen)
{
    if (!guardian || undo_id <= 0)
        return false;

    /* A third, since the kernel lets a process that it has put to sleep at memory.high sleep on for up to 2
     * s. */
    UndoEntry *entry = &guardian->entries[undo_id - 1];
    entry->hung_msec = (unsigned)(CLAMP(max_stall_usec / 3, HUNG_MIN_USEC, HOURS(24)) / MSEC(1));
    if (!atomic_exchange(&entry->frozen, frozen) && frozen)
        guardian_wake(guardian);
    return atomic_exchange(&entry->has_run, false);
}

int guardian_watch(Guardian *guardian, int fd)
{
    /* Edge-triggered, since the guardian does not have the descriptor, and so cannot read the change. */
    struct epoll_event event = { .events = EPOLLPRI | EPOLLET };
    return !guardian || epoll_ctl(guardian->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}
