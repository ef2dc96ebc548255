#include "control/server.h"

#include <sys/socket.h>
#include <unistd.h>

#include "control/serve.h"
#include "control/socket.h"
#include "control/stats.h"
#include "linux/file.h"
#include "linux/own-memory.h"
#include "linux/timer.h"

/* The time limit for a request and its reply together, however slowly the client sends or reads. */
#define CLIENT_TIMEOUT_USEC SECONDS(5)

/* Owners (root and memgov's own user) and other users each get CLIENTS_MAX connections. */
#define CLIENTS_MAX 16
#define CLIENTS_OF_USER_MAX 4

#define ACCEPT_WINDOW_USEC MSEC(100)
#define ACCEPTS_MAX 10

/* Non-owners together get a tenth of the event loop's time, plus a burst allowance. */
#define OTHERS_COST_FACTOR 10
#define OTHERS_CREDIT_USEC SECONDS(5)

/* Lower than normal, so that governing runs before requests are served. */
#define CONTROL_PRIORITY (SD_EVENT_PRIORITY_NORMAL + 10)

#define LARGE_REPLY KIB(16)

struct Client {
    Client *next, *prev;
    Control *control;
    int fd;
    uid_t uid;
    sd_event_source *io, *deadline;

    char request[REQUEST_MAX];
    size_t n_read;
    Text reply; /* empty until the request is whole */
    size_t n_written;
};

static bool uid_is_owner(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

static void client_free(Client *client)
{
    bool large = client->reply.capacity >= LARGE_REPLY;
    LIST_REMOVE(client->control->clients, client);
    sd_event_source_disable_unref(client->io);
    sd_event_source_disable_unref(client->deadline);
    fd_close(client->fd);
    text_done(&client->reply);
    free(client);

    /* The daemon's memory is locked, so free heap that malloc keeps would be lost to the host. */
    if (large)
        own_memory_trim();
}

static void client_answer(Client *client)
{
    Call call = {
        .engine = client->control->engine,
        .uid = client->uid,
        .is_owner = uid_is_owner(client->uid),
        .lasting = client->control->is_daemon,
        .history = client->control->history,
        .reply = &client->reply,
        .reason = &TEXT_FIXED(1024),
    };
    Control *control = client->control;
    uint64_t start_usec = now_usec();
    if (!call.is_owner && control->rate_limit_usec > start_usec + OTHERS_CREDIT_USEC) {
        reply_refuse(call.reply, "too many requests; try again");
        return;
    }

    int r = request_parse(client->request, client->n_read, &call.request, call.reason);
    if (r < 0)
        reply_refuse(call.reply, r == -EINVAL ? call.reason->data : strerror(-r));
    else
        call_serve(&call);

    if (!call.is_owner)
        control->rate_limit_usec =
            MAX(control->rate_limit_usec, start_usec) + OTHERS_COST_FACTOR * (now_usec() - start_usec);
}

/* client_read() and client_write() return -EAGAIN until the whole request or reply has been transferred. */
static int client_read(Client *client)
{
    char *start = client->request + client->n_read;
    ssize_t n = recv(client->fd, start, sizeof(client->request) - client->n_read, MSG_DONTWAIT);
    if (n < 0)
        return -errno;

    const char *end = memchr(start, '\n', (size_t)n);
    client->n_read += (size_t)(end ? end - start : n);
    if (!end && n > 0 && client->n_read < sizeof(client->request))
        return -EAGAIN;

    client_answer(client);
    return client->reply.cut ? -ENOMEM : sd_event_source_set_io_events(client->io, EPOLLOUT);
}

static int client_write(Client *client)
{
    ssize_t n = send(client->fd, client->reply.data + client->n_written,
                     client->reply.length - client->n_written, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n < 0)
        return -errno;
    client->n_written += (size_t)n;
    return client->n_written < client->reply.length ? -EAGAIN : 0;
}

static int on_client(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                     void *userdata)
{
    Client *client = userdata;
    int r = client->reply.length == 0 ? client_read(client) : 0;
    if (r >= 0)
        r = client_write(client);
    if (r != -EAGAIN)
        client_free(client);
    return 0;
}

static int on_deadline(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    client_free(userdata);
    return 0;
}

static bool control_has_room(const Control *control, uid_t uid)
{
    size_t n_same_class = 0, n_same_user = 0;
    LIST_FOREACH(client, control->clients) {
        n_same_class += uid_is_owner(client->uid) == uid_is_owner(uid);
        n_same_user += client->uid == uid;
    }
    return n_same_class < CLIENTS_MAX && (uid_is_owner(uid) || n_same_user < CLIENTS_OF_USER_MAX);
}

/* Takes ownership of `fd`. */
static void client_start(Control *control, int fd, uid_t uid)
{
    Client *client = calloc(1, sizeof(Client));
    if (!client) {
        fd_close(fd);
        return;
    }
    client->control = control;
    client->fd = fd;
    client->uid = uid;
    LIST_PREPEND(control->clients, client);

    sd_event *event = control->engine->event;
    if (sd_event_add_io(event, &client->io, fd, EPOLLIN, on_client, client) < 0 ||
        sd_event_source_set_priority(client->io, CONTROL_PRIORITY) < 0 ||
        timer_new(event, on_deadline, client, &client->deadline) < 0)
        client_free(client);
    else
        timer_arm(client->deadline, now_usec() + CLIENT_TIMEOUT_USEC);
}

static int on_connect(_unused_ sd_event_source *source, int listener, _unused_ uint32_t events,
                      void *userdata)
{
    Control *control = userdata;
    struct ucred peer;
    socklen_t size = sizeof(peer);
    _cleanup_close_ int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return 0;

    if (control_has_room(control, peer.uid)) {
        client_start(control, TAKE_FD(fd), peer.uid);
    } else {
        Text refusal = TEXT_FIXED(128);
        reply_refuse(&refusal, "too many connections; try again");
        send(fd, refusal.data, refusal.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    return 0;
}

int control_open(Control *control, Engine *engine, const char *path, bool is_daemon)
{
    _cleanup_close_ int fd = socket_listen(path, is_daemon ? 0666 : 0600);
    if (fd < 0)
        return fd;

    *control = (Control){ .engine = engine, .path = strdup(path), .is_daemon = is_daemon };
    int r = control->path
                ? sd_event_add_io(engine->event, &control->listener, fd, EPOLLIN, on_connect, control)
                : -ENOMEM;
    if (r >= 0)
        r = sd_event_source_set_io_fd_own(control->listener, true);
    if (r < 0)
        return r;
    TAKE_FD(fd);

    /* The limit also keeps the loop from spinning while accept() fails for want of descriptors. */
    r = sd_event_source_set_ratelimit(control->listener, ACCEPT_WINDOW_USEC, ACCEPTS_MAX);
    return r < 0 ? r : sd_event_source_set_priority(control->listener, CONTROL_PRIORITY);
}

void control_close(Control *control)
{
    LIST_FOREACH(client, control->clients)
        client_free(client);
    sd_event_source_disable_unref(control->listener);
    if (control->path)
        unlink(control->path);
    free(control->path);
    *control = (Control){ 0 };
}
