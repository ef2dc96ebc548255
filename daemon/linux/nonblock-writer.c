#include "linux/nonblock-writer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/timer.h"

#define BACKLOG_MAX MIB(1)
#define SYSLOG_BACKLOG_MAX KIB(8)
#define RETRY_USEC MSEC(100)
/* The pause doubles up to this while there is no syslogd, which some hosts never have. */
#define SYSLOG_RETRY_MAX_USEC SECONDS(30)
#define CLOSE_USEC SECONDS(3)

static bool syslogd_is_absent(const NonblockWriter *writer)
{
    return writer->kind == WRITER_SYSLOG && (errno == ENOENT || errno == ECONNREFUSED);
}

/* Returns the number of bytes written, which is 0 if the write would block. */
static ssize_t nonblock_writer_send(NonblockWriter *writer, const char *data, size_t n)
{
    static const struct sockaddr_un journal = { AF_UNIX, JOURNAL_SOCKET },
                                    syslog = { AF_UNIX, SYSLOG_SOCKET };
    ssize_t written;

    if (writer->kind != WRITER_STREAM) {
        const struct sockaddr_un *address = writer->kind == WRITER_JOURNAL ? &journal : &syslog;
        written =
            sendto(writer->fd, data, n, MSG_DONTWAIT, (const struct sockaddr *)address, sizeof(*address));
        if (written < 0 && syslogd_is_absent(writer)) {
            writer->retry_usec = MIN(2 * writer->retry_usec, SYSLOG_RETRY_MAX_USEC);
            return 0;
        }
        writer->retry_usec = RETRY_USEC;
    } else {
        /* The descriptor may be shared with the command, so it cannot be made non-blocking. */
        if (poll(&(struct pollfd){ .fd = writer->fd, .events = POLLOUT }, 1, 0) <= 0)
            return 0;
        written = write(writer->fd, data, MIN(n, PIPE_BUF));
    }
    if (written < 0)
        return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM ? 0 : -errno;
    return written;
}

/* Returns the number of bytes that could not be written yet. */
static ssize_t nonblock_writer_send_all(NonblockWriter *writer, const char *data, size_t n)
{
    while (n > 0) {
        ssize_t written = nonblock_writer_send(writer, data, n);
        if (written < 0)
            return writer->error = (int)written;
        if (written == 0)
            break;
        data += written;
        n -= (size_t)written;
    }
    return (ssize_t)n;
}

/* Returns whether the backlog is now empty. */
static bool nonblock_writer_flush(NonblockWriter *writer)
{
    while (writer->sent < writer->backlog.length) {
        const char *record = writer->backlog.data + writer->sent;
        size_t n = strlen(record);
        ssize_t left = nonblock_writer_send_all(writer, record, n);
        if (left > 0) {
            writer->sent += n - (size_t)left;
            return false;
        }
        writer->sent += n + 1;
    }
    text_done(&writer->backlog);
    writer->sent = 0;
    return true;
}

static int on_retry(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    NonblockWriter *writer = userdata;
    if (!nonblock_writer_flush(writer))
        timer_arm(timer, now_usec() + writer->retry_usec);
    return 0;
}

int nonblock_writer_write(NonblockWriter *writer, const Text *record)
{
    if (!nonblock_writer_is_open(writer))
        return -EBADF;

    ssize_t left = nonblock_writer_flush(writer)
                       ? nonblock_writer_send_all(writer, record->data, record->length)
                       : (ssize_t)record->length;
    if (left <= 0)
        return (int)left;

    bool fits = writer->backlog.length < (writer->kind == WRITER_SYSLOG ? SYSLOG_BACKLOG_MAX : BACKLOG_MAX);
    if (fits)
        text_add_bytes(&writer->backlog, record->data + record->length - left, (size_t)left + 1);
    writer->retry_usec = RETRY_USEC;
    timer_arm(writer->retry, now_usec() + RETRY_USEC);
    if (fits && !writer->backlog.cut)
        return 0;
    return writer->error = -ENOBUFS;
}

int nonblock_writer_open(NonblockWriter *writer, sd_event *event, int fd, WriterKind kind)
{
    if (fd < 0)
        return -errno;

    *writer = (NonblockWriter){ .fd = fd, .kind = kind, .retry_usec = RETRY_USEC };
    int r = timer_new(event, on_retry, writer, &writer->retry);
    if (r < 0)
        fd_close(fd);
    return r;
}

int nonblock_writer_open_file(NonblockWriter *writer, sd_event *event, const char *path, int flags)
{
    return nonblock_writer_open(
        writer, event, open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, 0666), WRITER_STREAM);
}

int nonblock_writer_open_log(NonblockWriter *writer, sd_event *event, WriterKind kind)
{
    return nonblock_writer_open(writer, event, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), kind);
}

int nonblock_writer_close(NonblockWriter *writer)
{
    if (!nonblock_writer_is_open(writer))
        return 0;

    for (uint64_t deadline = now_usec() + CLOSE_USEC; !nonblock_writer_flush(writer); usleep(10000)) {
        /* A longer pause means that nobody listens. */
        if (now_usec() >= deadline || writer->retry_usec > RETRY_USEC) {
            writer->error = -ETIMEDOUT;
            break;
        }
    }
    text_done(&writer->backlog);
    writer->retry = sd_event_source_disable_unref(writer->retry);
    writer->fd = fd_close(writer->fd);
    return writer->error;
}
