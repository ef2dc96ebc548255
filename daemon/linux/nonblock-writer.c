#include "linux/nonblock-writer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/timer.h"

#define BACKLOG_MOST MIB(1)
#define RETRY_USEC MSEC(100)
#define CLOSE_USEC SECONDS(3)

/* Returns how much was taken. */
static ssize_t outlet_send(const Outlet *outlet, const char *data, size_t n)
{
    static const struct sockaddr_un journal = { AF_UNIX, JOURNAL_SOCKET };
    ssize_t taken;

    if (outlet->kind == OUTLET_JOURNAL) {
        taken = sendto(outlet->fd, data, n, MSG_DONTWAIT, (const struct sockaddr *)&journal, sizeof(journal));
    } else {
        /* The descriptor may be shared with the command, so it cannot be made non-blocking. */
        if (poll(&(struct pollfd){ .fd = outlet->fd, .events = POLLOUT }, 1, 0) <= 0)
            return 0;
        taken = write(outlet->fd, data, MIN(n, PIPE_BUF));
    }
    if (taken < 0)
        return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM ? 0 : -errno;
    return taken;
}

/* Returns how much is left. */
static ssize_t outlet_send_all(Outlet *outlet, const char *data, size_t n)
{
    while (n > 0) {
        ssize_t taken = outlet_send(outlet, data, n);
        if (taken < 0)
            return outlet->error = (int)taken;
        if (taken == 0)
            break;
        data += taken;
        n -= (size_t)taken;
    }
    return (ssize_t)n;
}

/* Returns whether the backlog is gone. */
static bool outlet_flush(Outlet *outlet)
{
    while (outlet->sent < outlet->backlog.length) {
        const char *record = outlet->backlog.data + outlet->sent;
        size_t n = strlen(record);
        ssize_t left = outlet_send_all(outlet, record, n);
        if (left > 0) {
            outlet->sent += n - (size_t)left;
            return false;
        }
        outlet->sent += n + 1;
    }
    text_done(&outlet->backlog);
    outlet->sent = 0;
    return true;
}

static int on_retry(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    if (!outlet_flush(userdata))
        timer_arm(timer, now_usec() + RETRY_USEC);
    return 0;
}

int outlet_write(Outlet *outlet, const Text *record)
{
    if (!outlet_is_open(outlet))
        return -EBADF;

    ssize_t left = outlet_flush(outlet) ? outlet_send_all(outlet, record->data, record->length)
                                        : (ssize_t)record->length;
    if (left <= 0)
        return (int)left;

    bool fits = outlet->backlog.length < BACKLOG_MOST;
    if (fits)
        text_add_bytes(&outlet->backlog, record->data + record->length - left, (size_t)left + 1);
    timer_arm(outlet->retry, now_usec() + RETRY_USEC);
    if (fits && !outlet->backlog.cut)
        return 0;
    return outlet->error = -ENOBUFS;
}

int outlet_open(Outlet *outlet, sd_event *event, int fd, OutletKind kind)
{
    if (fd < 0)
        return -errno;

    *outlet = (Outlet){ .fd = fd, .kind = kind };
    int r = timer_new(event, on_retry, outlet, &outlet->retry);
    if (r < 0)
        fd_close(fd);
    return r;
}

int outlet_open_file(Outlet *outlet, sd_event *event, const char *path, int flags)
{
    return outlet_open(outlet, event, open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, 0666),
                       OUTLET_STREAM);
}

int outlet_open_journal(Outlet *outlet, sd_event *event)
{
    return outlet_open(outlet, event, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), OUTLET_JOURNAL);
}

int outlet_close(Outlet *outlet)
{
    if (!outlet_is_open(outlet))
        return 0;

    for (uint64_t deadline = now_usec() + CLOSE_USEC; !outlet_flush(outlet); usleep(10000)) {
        if (now_usec() >= deadline) {
            outlet->error = -ETIMEDOUT;
            break;
        }
    }
    text_done(&outlet->backlog);
    outlet->retry = sd_event_source_disable_unref(outlet->retry);
    outlet->fd = fd_close(outlet->fd);
    return outlet->error;
}
