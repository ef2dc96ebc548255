#include "linux/systemd/bus.h"

#include <fcntl.h>
#include <poll.h>

#include "base/list.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/systemd/properties.h"
#include "linux/timer.h"

#define RETRY_USEC SECONDS(1)
/* After this many messages, the rest of the event loop has its turn. */
#define PROCESS_MAX 256

#define UNIT_MATCH                                                              \
    "type='signal',sender='" SYSTEMD_NAME "',path_namespace='" UNIT_PATH_PREFIX \
    "',interface='" PROPERTIES_INTERFACE "',member='PropertiesChanged'"

static void bus_send(Bus *bus);

static int on_unit_changed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Bus *bus = userdata;
    _cleanup_free_ char *unit = NULL;
    if (sd_bus_path_decode(sd_bus_message_get_path(message), UNIT_PATH_PREFIX, &unit) <= 0)
        return 0;

    UnitChange change = { .unit = unit };
    const BusProperty of_unit[] = { { "ActiveState", 's', &change.state },
                                    { "InvocationID", 'a', &change.invocation } };
    const BusProperty of_type[] = { { "Result", 's', &change.result }, { "MainPID", 'u', &change.main_pid } };

    /* Skipping a property is slow, and reading ends early only once all that were asked for are found. */
    const char *interface;
    if (sd_bus_message_read_basic(message, 's', &interface) < 0 ||
        bus_properties_read(message, streq(interface, UNIT_INTERFACE) ? of_unit : of_type, 2) < 0)
        return 0;

    LIST_FOREACH(user, bus->users)
        if (user->unit_changed)
            user->unit_changed(user, &change);
    return 0;
}

static int on_job_removed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Bus *bus = userdata;
    const char *job, *unit, *result;
    if (sd_bus_message_read(message, "uoss", NULL, &job, &unit, &result) < 0)
        return 0;

    LIST_FOREACH(user, bus->users)
        if (user->job_removed)
            user->job_removed(user, job, unit, result);
    return 0;
}

static int on_reloading(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Bus *bus = userdata;
    int under_way;
    if (sd_bus_message_read(message, "b", &under_way) < 0 || under_way)
        return 0;

    LIST_FOREACH(user, bus->users)
        if (user->reloaded)
            user->reloaded(user);
    return 0;
}

static int on_disconnected(_unused_ sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Bus *bus = userdata;
    timer_arm(bus->retry, now_usec() + RETRY_USEC / 10);
    return 0;
}

/* A reply comes behind the signals, so none may gather while one is awaited. */
static uint64_t signal_delay_usec(const Bus *bus)
{
    uint64_t usec = bus->queue ? 0 : RETRY_USEC;
    ARRAY_FOREACH(pending, bus->pending, BUS_PENDING_MAX)
        usec = pending->slot ? 0 : usec;
    LIST_FOREACH(user, bus->users)
        if (user->unit_changed || user->job_removed)
            usec = MIN(usec, user->signal_delay_usec);
    return usec;
}

/* Has the event loop wait for what the connection needs next. */
static void bus_watch(Bus *bus)
{
    uint64_t timeout_usec = NEVER;
    int events = sd_bus_get_events(bus->connection);
    sd_bus_get_timeout(bus->connection, &timeout_usec);
    if (bus->gathers_until_usec > 0)
        timeout_usec = MIN(timeout_usec, bus->gathers_until_usec);

    if (events > 0)
        sd_event_source_set_io_events(bus->socket,
                                      (uint32_t)(bus->gathers_until_usec > 0 ? events & ~POLLIN : events));
    else
        sd_event_source_set_enabled(bus->socket, SD_EVENT_OFF);
    timer_arm(bus->timeout, timeout_usec);
}

/* sd_bus_attach_event() would go round the event loop for each message, and could not let them gather. */
static void bus_process(Bus *bus)
{
    unsigned n = 0;
    bus->gathers_until_usec = 0;
    while (n < PROCESS_MAX && sd_bus_process(bus->connection, NULL) > 0)
        n++;

    uint64_t delay_usec = n > 0 && n < PROCESS_MAX ? signal_delay_usec(bus) : 0;
    if (delay_usec > 0 && sd_bus_is_ready(bus->connection) > 0)
        bus->gathers_until_usec = now_usec() + delay_usec;
    bus_watch(bus);
}

void bus_drain(Bus *bus)
{
    if (bus->gathers_until_usec > 0)
        bus_process(bus);
}

static int on_socket(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                     void *userdata)
{
    bus_process(userdata);
    return 0;
}

static int on_timeout(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    bus_process(userdata);
    return 0;
}

/* sd-bus closes its descriptor without notice when the connection breaks, so the event loop gets a copy. */
static int socket_source_add(Bus *bus, int fd)
{
    _cleanup_close_ int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int r = copy < 0 ? -errno
                     : sd_event_add_io(sd_event_source_get_event(bus->retry), &bus->socket, copy, 0,
                                       on_socket, bus);
    if (r < 0)
        return r;
    TAKE_FD(copy);
    return sd_event_source_set_io_fd_own(bus->socket, true);
}

int bus_connect(Bus *bus)
{
    _cleanup_(sd_bus_close_unrefp) sd_bus *connection = NULL;
    int r = sd_bus_open_system(&connection);
    if (r >= 0)
        r = sd_bus_match_signal_async(connection, NULL, "org.freedesktop.DBus.Local", NULL,
                                      "org.freedesktop.DBus.Local", "Disconnected", on_disconnected, NULL,
                                      bus);
    if (r >= 0)
        r = sd_bus_add_match_async(connection, NULL, UNIT_MATCH, on_unit_changed, NULL, bus);
    if (r >= 0)
        r = sd_bus_match_signal_async(connection, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                      "JobRemoved", on_job_removed, NULL, bus);
    if (r >= 0)
        r = sd_bus_match_signal_async(connection, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                      "Reloading", on_reloading, NULL, bus);
    if (r >= 0)
        r = sd_bus_call_method_async(connection, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                     "Subscribe", NULL, NULL, NULL);
    if (r >= 0)
        r = socket_source_add(bus, sd_bus_get_fd(connection));
    if (r < 0)
        return r;

    bus->connection = TAKE_PTR(connection);
    bus_watch(bus);
    LIST_FOREACH(user, bus->users)
        if (user->connected)
            user->connected(user);
    return 0;
}

/* sd-bus answers each pending call with an error before it reports a disconnect, so none is left by then. */
static void bus_disconnect(Bus *bus)
{
    ARRAY_FOREACH(pending, bus->pending, BUS_PENDING_MAX)
        pending->slot = sd_bus_slot_unref(pending->slot);
    bus->socket = sd_event_source_disable_unref(bus->socket);
    sd_event_source_set_enabled(bus->timeout, SD_EVENT_OFF);
    bus->gathers_until_usec = 0;
    bus->connection = sd_bus_close_unref(bus->connection);
}

static int on_retry(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Bus *bus = userdata;
    bus_disconnect(bus);
    /* Without systemd there is nobody to talk to, even if there is a bus. */
    if (bus->users && init_is_systemd() && bus_connect(bus) < 0)
        timer_arm(timer, now_usec() + RETRY_USEC);
    return 0;
}

static int on_send(_unused_ sd_event_source *source, void *userdata)
{
    Bus *bus = userdata;
    bus_send(bus);
    bus->gathers_until_usec = 0;
    if (bus->connection)
        bus_watch(bus);
    return 0;
}

int bus_init(Bus *bus, sd_event *event)
{
    *bus = (Bus){ 0 };
    int r = timer_new(event, on_retry, bus, &bus->retry);
    if (r >= 0)
        r = timer_new(event, on_timeout, bus, &bus->timeout);
    if (r >= 0)
        r = sd_event_add_defer(event, &bus->sender, on_send, bus);
    return r < 0 ? r : sd_event_source_set_enabled(bus->sender, SD_EVENT_OFF);
}

void bus_done(Bus *bus)
{
    LIST_FOREACH(user, bus->users)
        if (user->closing)
            user->closing(user);
    bus_disconnect(bus);
    bus->retry = sd_event_source_disable_unref(bus->retry);
    bus->timeout = sd_event_source_disable_unref(bus->timeout);
    bus->sender = sd_event_source_disable_unref(bus->sender);
}

void bus_join(Bus *bus, BusUser *user)
{
    LIST_PREPEND(bus->users, user);
    if (!bus->connection)
        timer_arm(bus->retry, 0);
    else if (user->connected)
        user->connected(user);
}

void bus_leave(Bus *bus, BusUser *user)
{
    LIST_REMOVE(bus->users, user);
}

bool bus_is_connected(const Bus *bus)
{
    return bus->connection && sd_bus_is_open(bus->connection) > 0;
}

static void queue_remove(Bus *bus, BusCall *call)
{
    if (bus->queue_last == call)
        bus->queue_last = call->prev;
    LIST_REMOVE(bus->queue, call);
}

void bus_call_cancel(BusCall *call)
{
    Bus *bus = TAKE_PTR(call->bus);
    if (!bus)
        return;

    if (call->prev || bus->queue == call)
        queue_remove(bus, call);
    ARRAY_FOREACH(pending, bus->pending, BUS_PENDING_MAX)
        if (pending->call == call)
            pending->call = NULL;
}

/* The call is sent from the event loop, so that its callbacks never run inside the caller. */
static void call_open(Bus *bus, BusCall *call, BusRequest request, BusReplied replied)
{
    bus_call_cancel(call);
    *call = (BusCall){ .bus = bus, .request = request, .replied = replied };
    sd_event_source_set_enabled(bus->sender, SD_EVENT_ONESHOT);
}

void bus_call(Bus *bus, BusCall *call, BusRequest request, BusReplied replied)
{
    call_open(bus, call, request, replied);
    call->prev = bus->queue_last;
    *(call->prev ? &call->prev->next : &bus->queue) = call;
    bus->queue_last = call;
}

void bus_call_first(Bus *bus, BusCall *call, BusRequest request, BusReplied replied)
{
    call_open(bus, call, request, replied);
    LIST_PREPEND(bus->queue, call);
    if (!call->next)
        bus->queue_last = call;
}

static void call_end(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    call->bus = NULL;
    call->replied(call, error ? NULL : reply, error);
}

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    BusPending *pending = userdata;
    BusCall *call = TAKE_PTR(pending->call);
    pending->slot = sd_bus_slot_unref(pending->slot);
    if (call)
        call_end(call, reply, sd_bus_message_get_error(reply));
    bus_send(pending->bus);
    return 0;
}

static void call_send(Bus *bus, BusCall *call, BusPending *pending)
{
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *request = NULL;
    int r = bus_is_connected(bus) ? call->request(call, bus->connection, &request) : -ENOTCONN;
    if (r >= 0)
        r = sd_bus_call_async(bus->connection, &pending->slot, request, on_reply, pending, 0);
    if (r >= 0) {
        pending->bus = bus;
        pending->call = call;
        return;
    }

    _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
    sd_bus_error_set_errno(&error, r);
    call_end(call, NULL, &error);
}

static void bus_send(Bus *bus)
{
    ARRAY_FOREACH(pending, bus->pending, BUS_PENDING_MAX) {
        while (!pending->slot && bus->queue) {
            BusCall *call = bus->queue;
            queue_remove(bus, call);
            call_send(bus, call, pending);
        }
    }
}

int bus_wait(Bus *bus, uint64_t timeout_usec)
{
    bus_send(bus);
    int r = sd_bus_process(bus->connection, NULL);
    return r == 0 ? sd_bus_wait(bus->connection, timeout_usec) : r;
}

int manager_request_new(sd_bus *connection, sd_bus_message **ret, const char *method, const char *types, ...)
{
    int r =
        sd_bus_message_new_method_call(connection, ret, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, method);
    if (r < 0)
        return r;

    va_list arguments;
    va_start(arguments, types);
    r = sd_bus_message_appendv(*ret, types, arguments);
    va_end(arguments);
    return r;
}

const char *bus_error_text(const sd_bus_error *error)
{
    return error->message ? error->message : error->name;
}
