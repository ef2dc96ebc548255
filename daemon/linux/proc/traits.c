#include "linux/proc/traits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/proc/parse.h"
#include "linux/sockets/socket-list.h"

/* Servers open their listening sockets and start their main threads first, so the rest need not be read. */
#define FDS_MAX 256
#define THREADS_MAX 32

static FILE *stream_open(int dir_fd, const char *path)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        fd_close(fd);
    return file;
}

static DIR *directory_open(int dir_fd, const char *path)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        fd_close(fd);
    return directory;
}

static int process_directory_open(pid_t pid)
{
    return open(short_text("/proc/%d", pid).text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static uint64_t hex_column(const char *line, size_t index)
{
    for (uint64_t skipped; index > 0; index--)
        column_next(&line, &skipped);
    return strtoull(line, NULL, 16);
}

void listening_read(pid_t pid, Map *listening)
{
    _cleanup_(listen_sockets_done) ListenSockets sockets = { 0 };
    listen_sockets_read(pid, &sockets);
    ARRAY_FOREACH(socket, sockets.items, sockets.n)
        if (!map_get(listening, socket->inode))
            map_put(listening, socket->inode, listening);
}

static void status_read(int dir_fd, Traits *traits)
{
    char text[8192];
    if (file_read_small(dir_fd, "status", text, sizeof(text)) < 0)
        return;

    /* Libraries block every signal around a fork, which says nothing about SIGCHLD. */
    bool blocks =
        signal_mask_has(text, "\nSigBlk:", SIGCHLD) && !signal_mask_has(text, "\nSigBlk:", SIGVTALRM);
    traits->handles_sigchld = blocks || signal_mask_has(text, "\nSigCgt:", SIGCHLD);
    traits->anonymous = keyed_get(text, "RssAnon") + keyed_get(text, "VmSwap");
}

static void listeners_read(int dir_fd, const Map *listening, Traits *traits)
{
    _cleanup_closedir_ DIR *fds = directory_open(dir_fd, "fd");
    struct dirent *entry;
    for (size_t i = 0;
         fds && i < FDS_MAX && traits->n_listeners < TRAITS_LISTENERS_MAX && (entry = readdir(fds)); i++) {
        char link[64] = "";
        const char *number = readlinkat(dirfd(fds), entry->d_name, link, sizeof(link) - 1) > 0
                                 ? startswith(link, "socket:[")
                                 : NULL;
        uint64_t inode = number ? column_get(number, 0) : 0;
        if (inode > 0 && map_get(listening, inode))
            traits->listeners[traits->n_listeners++] =
                (Listener){ inode, (int)column_get(entry->d_name, 0), LISTENER_HELD };
    }
}

static void listeners_mark(Traits *traits, int first_fd, int last_fd, ListenerUse use)
{
    ARRAY_FOREACH(listener, traits->listeners, traits->n_listeners)
        if (listener->fd >= first_fd && listener->fd <= last_fd)
            listener->use = MAX(listener->use, use);
}

static void epoll_read(int dir_fd, int epoll_fd, Traits *traits)
{
    _cleanup_fclose_ FILE *file = stream_open(dir_fd, short_text("fdinfo/%d", epoll_fd).text);
    for (char line[256]; file && fgets(line, sizeof(line), file);) {
        int fd = startswith(line, "tfd:") ? (int)column_get(line, 1) : -1;
        listeners_mark(traits, fd, fd, LISTENER_ACCEPTED);
    }
}

/* `text` is a thread's system call and its arguments. Newer architectures lack the older calls. */
static void system_call_take(int dir_fd, const char *text, bool is_main, Traits *traits)
{
    char *end;
    long number = strtol(text, &end, 10);
    int first = (int)hex_column(text, 1);

    switch (end == text ? -1 : number) {
    case SYS_wait4:
        traits->awaits_any |= first <= 0;
        break;
    case SYS_waitid:
        traits->awaits_any |= first == P_ALL || first == P_PGID;
        break;
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        traits->awaits_any |= is_main;
        break;
#ifdef SYS_accept
    case SYS_accept:
#endif
    case SYS_accept4:
    case SYS_read:
    case SYS_recvfrom:
    case SYS_recvmsg:
        listeners_mark(traits, first, first, LISTENER_ACCEPTED);
        break;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        if (traits->n_listeners > 0)
            epoll_read(dir_fd, first, traits);
        break;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        listeners_mark(traits, 0, MAX(first, 0) - 1, LISTENER_POLLED);
        break;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        /* One descriptor alone is how a runtime reads a pipe with a time limit. */
        if (hex_column(text, 2) > 1)
            listeners_mark(traits, 0, INT32_MAX, LISTENER_POLLED);
        break;
    default:
        break;
    }
}

/* `text` is as above. Waits for a disk, and calls that are not listed, are taken to end by themselves. */
static bool system_call_blocks(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);

    switch (end == text ? -1 : number) {
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_connect:
    case SYS_accept4:
    case SYS_openat: /* of a FIFO */
    case SYS_flock:
    case SYS_fcntl:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
#ifdef SYS_accept
    case SYS_accept:
#endif
        return true;
    case SYS_futex:
        return hex_column(text, 4) == 0;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)hex_column(text, 4) < 0;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return hex_column(text, 5) == 0;
#ifdef SYS_poll
    case SYS_poll:
        return (int)hex_column(text, 3) < 0;
#endif
    case SYS_ppoll:
        return hex_column(text, 3) == 0;
    default:
        return false;
    }
}

static void threads_read(int dir_fd, pid_t pid, Traits *traits)
{
    _cleanup_closedir_ DIR *threads = directory_open(dir_fd, "task");
    struct dirent *entry;
    traits->is_blocked = threads;
    for (size_t i = 0; threads && i < THREADS_MAX && (entry = readdir(threads)); i++) {
        char text[256] = "";
        pid_t tid = (pid_t)column_get(entry->d_name, 0);
        if (tid == 0)
            continue;
        if (file_read_small(dirfd(threads), short_text("%d/syscall", tid).text, text, sizeof(text)) > 0)
            system_call_take(dir_fd, text, tid == pid, traits);
        traits->is_blocked &= system_call_blocks(text) && i + 1 < THREADS_MAX;
    }
}

void traits_read(pid_t pid, const Map *listening, Traits *ret)
{
    *ret = (Traits){ 0 };
    _cleanup_close_ int dir_fd = process_directory_open(pid);
    if (dir_fd < 0)
        return;

    /* The path, not the inode: a stat() could hang on the executable's file system. */
    char path[PATH_MAX];
    ssize_t length = readlinkat(dir_fd, "exe", path, sizeof(path));
    if (length > 0)
        ret->program = hash_bytes(HASH_SEED, path, (size_t)length);

    status_read(dir_fd, ret);
    if (listening->n > 0)
        listeners_read(dir_fd, listening, ret);
    threads_read(dir_fd, pid, ret);
}
