#include "control/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/init.h"

#define BACKLOG 32
#define TIMEOUT_SECONDS 15
#define REPLY_MAX MIB(64)

static int address_of(const char *path, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
    string_copy(ret->sun_path, sizeof(ret->sun_path), path);
    if (!*path)
        return -ENOENT;
    return streq(ret->sun_path, path) ? 0 : -ENAMETOOLONG;
}

static int socket_connect(const char *path)
{
    struct sockaddr_un address;
    int r = address_of(path, &address);
    if (r < 0)
        return r;

    const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static void stale_socket_remove(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;

    _cleanup_close_ int fd = socket_connect(path);
    if (fd == -ECONNREFUSED)
        unlink(path);
}

int socket_listen(const char *path, mode_t mode)
{
    struct sockaddr_un address;
    int r = address_of(path, &address);
    if (r < 0)
        return r;

    stale_socket_remove(path);
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;

    /* Use the umask, since a chmod() after bind() could follow a symlink that was put in its place. */
    mode_t before = umask(~mode & 0777);
    r = bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, BACKLOG) < 0 ? -errno : 0;
    umask(before);
    return r < 0 ? r : TAKE_FD(fd);
}

void reply_done(Reply *reply)
{
    text_done(&reply->text);
    json_document_done(&reply->document);
}

static int line_receive(int fd, Text *out)
{
    while (out->length == 0 || out->data[out->length - 1] != '\n') {
        char buffer[16384];
        ssize_t n = read(fd, buffer, sizeof(buffer));
        if (n < 0 && errno == EINTR)
            continue;
        if (n <= 0)
            return n < 0 ? -errno : -ECONNRESET;

        text_add_bytes(out, buffer, (size_t)n);
        if (out->cut || out->length > REPLY_MAX)
            return out->cut ? -ENOMEM : -EMSGSIZE;
    }
    return 0;
}

static int exchange(const char *path, const Request *request, Reply *reply)
{
    _cleanup_close_ int fd = socket_connect(path);
    if (fd < 0)
        return fd == -ENOENT ? -ECONNREFUSED : fd;

    /* EPIPE is no error: a daemon that has closed the connection has sent its reason first. */
    Text line = TEXT_FIXED(REQUEST_MAX);
    request_write(request, &line);
    if (send(fd, line.data, line.length, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        return -errno;

    text_clear(&reply->text);
    int r = line_receive(fd, &reply->text);
    if (r < 0)
        return r == -EAGAIN ? -ETIMEDOUT : r;
    r = json_parse(&reply->document, reply->text.data, reply->text.length);
    return r == -EINVAL ? -EBADMSG : r;
}

int socket_ask(const char *path, const Request *request, Reply *reply, Text *cause)
{
    int r = exchange(path, request, reply);
    if (r == -ECONNREFUSED && streq(path, CONTROL_SOCKET))
        text_addf(cause, "the daemon is not running; '%s' starts it", init_start_command());
    else if (r < 0)
        text_addf(cause, "no answer from %s: %s", path, strerror(-r));
    if (r < 0)
        return r;

    const char *refusal = json_string_or(reply->document.root, "error", NULL);
    if (!refusal && json_unsigned_or(reply->document.root, "version", 0) != CONTROL_VERSION)
        refusal = "the reply is of another version; restart the daemon if it was upgraded";
    if (refusal)
        text_add(cause, refusal);
    return refusal ? -EINVAL : 0;
}
