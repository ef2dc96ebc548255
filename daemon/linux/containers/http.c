#include "linux/containers/http.h"

#include <ctype.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/timer.h"

#define HEAD_MAX KIB(16)

/* However fast a server writes, it gets only a small share of the event loop. */
#define READ_SIZE KIB(16)
#define READS_PER_INTERVAL 16
#define READ_INTERVAL_USEC MSEC(100)

int http_head_parse(const char *text, size_t length, size_t *ret_length)
{
    static const char start[] = "HTTP/1.# ###";
    for (size_t i = 0; i < MIN(length, strlen(start)); i++)
        if (start[i] == '#' ? !isdigit((unsigned char)text[i]) : text[i] != start[i])
            return -EBADMSG;

    const char *end = memmem(text, MIN(length, (size_t)HEAD_MAX), "\r\n\r\n", 4);
    if (!end)
        return length < HEAD_MAX ? 0 : -EMSGSIZE;

    const char *digits = text + strlen(start) - 3;
    int status = (digits[0] - '0') * 100 + (digits[1] - '0') * 10 + (digits[2] - '0');
    *ret_length = (size_t)(end - text) + 4;
    return status >= 200 ? status : -EBADMSG;
}

void http_call_cancel(HttpCall *call)
{
    sd_event_source_disable_unref(call->io);
    sd_event_source_disable_unref(call->timer);
    text_done(&call->input);
    *call = (HttpCall){ 0 };
}

static void call_end(HttpCall *call, int result)
{
    _cleanup_(json_document_done) JsonDocument body = { 0 };
    if (result > 0 && json_parse(&body, text_string(&call->input), call->input.length) == -ENOMEM)
        result = -ENOMEM;

    HttpEnded ended = call->ended;
    http_call_cancel(call);
    ended(call, result, body.root);
}

static void input_drop(HttpCall *call, size_t n)
{
    call->input.length -= n;
    memmove(call->input.data, call->input.data + n, call->input.length + 1);
}

static bool call_streams(const HttpCall *call)
{
    return call->streamed && call->status == 200;
}

static int head_take(HttpCall *call)
{
    size_t length;
    int r = http_head_parse(call->input.data, call->input.length, &length);
    if (r <= 0)
        return r;

    call->status = r;
    input_drop(call, length);
    if (call_streams(call)) {
        timer_arm(call->timer, NEVER);
        call->streamed(call, NULL);
    }
    return 0;
}

static int lines_take(HttpCall *call)
{
    for (const char *end; call_streams(call) && (end = memchr(call->input.data, '\n', call->input.length));) {
        _cleanup_(json_document_done) JsonDocument line = { 0 };
        size_t length = (size_t)(end - call->input.data) + 1;
        int r = json_parse(&line, call->input.data, length);
        if (r < 0)
            return r == -ENOMEM ? r : -EBADMSG;
        input_drop(call, length);
        call->streamed(call, line.root);
    }
    return call->input.length > (call_streams(call) ? HTTP_LINE_MAX : HTTP_REPLY_MAX) ? -EMSGSIZE : 0;
}

static int on_input(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
    HttpCall *call = userdata;
    char bytes[READ_SIZE];
    ssize_t n = read(fd, bytes, sizeof(bytes));
    if (n < 0 && errno == EAGAIN)
        return 0;
    if (n <= 0) {
        call_end(call, n == 0 && call->status > 0 && !call_streams(call) ? call->status : -ECONNRESET);
        return 0;
    }

    text_add_bytes(&call->input, bytes, (size_t)n);
    int r = call->input.cut ? -ENOMEM : 0;
    if (r == 0 && call->status == 0)
        r = head_take(call);
    if (r == 0)
        r = lines_take(call);
    if (r < 0)
        call_end(call, r);
    return 0;
}

static int on_timeout(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    call_end(userdata, -ETIMEDOUT);
    return 0;
}

/* A Unix socket connects at once or not at all, and a new one has room for a short request. */
static int request_send(const HttpRequest *request)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    Text text = TEXT_FIXED(1024);
    text_addf(&text, "%s %s HTTP/1.0\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n", request->method,
              request->target);
    if (text.cut || strlen(request->socket) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    string_copy(address.sun_path, sizeof(address.sun_path), request->socket);

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        send(fd, text.data, text.length, MSG_NOSIGNAL) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int http_call(HttpCall *call, sd_event *event, const HttpRequest *request)
{
    http_call_cancel(call);
    *call = (HttpCall){ .ended = request->ended, .streamed = request->streamed };

    int r = timer_new(event, on_timeout, call, &call->timer);
    int fd = r < 0 ? r : request_send(request);
    r = fd < 0 ? fd : sd_event_add_io(event, &call->io, fd, EPOLLIN, on_input, call);
    if (r < 0) {
        fd_close(fd);
        http_call_cancel(call);
        return r;
    }
    sd_event_source_set_io_fd_own(call->io, true);
    sd_event_source_set_ratelimit(call->io, READ_INTERVAL_USEC, READS_PER_INTERVAL);
    timer_arm(call->timer, more_by(now_usec(), request->timeout_usec));
    return 0;
}
