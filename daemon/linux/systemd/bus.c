#include "linux/systemd/bus.h"

#include "base/list.h"
#include "linux/file.h"
#include "linux/timer.h"

#define RETRY_USEC SECONDS(1)

static int on_disconnected(_unused_ sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Bus *bus = userdata;
    timer_arm(bus->retry, now_usec() + RETRY_USEC / 10);
    return 0;
}

int bus_connect(Bus *bus)
{
    _cleanup_(sd_bus_close_unrefp) sd_bus *connection = NULL;
    int r = sd_bus_open_system(&connection);
    if (r >= 0)
        r = sd_bus_attach_event(connection, sd_event_source_get_event(bus->retry), SD_EVENT_PRIORITY_NORMAL);
    if (r >= 0)
        r = sd_bus_match_signal_async(connection, NULL, "org.freedesktop.DBus.Local", NULL,
                                      "org.freedesktop.DBus.Local", "Disconnected", on_disconnected, NULL,
                                      bus);
    if (r >= 0)
        r = sd_bus_call_method_async(connection, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                     "Subscribe", NULL, NULL, NULL);
    if (r < 0)
        return r;

    bus->connection = TAKE_PTR(connection);
    LIST_FOREACH(user, bus->users)
        user->connected(user, bus->connection);
    return 0;
}

static void bus_disconnect(Bus *bus)
{
    if (bus->connection)
        sd_bus_detach_event(bus->connection);
    bus->connection = sd_bus_close_unref(bus->connection);
}

static int on_retry(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Bus *bus = userdata;
    bus_disconnect(bus);
    if (bus->users && bus_connect(bus) < 0)
        timer_arm(timer, now_usec() + RETRY_USEC);
    return 0;
}

int bus_init(Bus *bus, sd_event *event)
{
    *bus = (Bus){ 0 };
    return timer_new(event, on_retry, bus, &bus->retry);
}

void bus_done(Bus *bus)
{
    LIST_FOREACH(user, bus->users)
        if (user->closing)
            user->closing(user);
    bus_disconnect(bus);
    bus->retry = sd_event_source_disable_unref(bus->retry);
}

void bus_join(Bus *bus, BusUser *user)
{
    LIST_PREPEND(bus->users, user);
    if (bus->connection)
        user->connected(user, bus->connection);
    else
        timer_arm(bus->retry, 0);
}

void bus_leave(Bus *bus, BusUser *user)
{
    LIST_REMOVE(bus->users, user);
}

/* Returns 1 if the next property in the message is one of `properties`. */
static int property_read(sd_bus_message *message, const BusProperty *properties, size_t n)
{
    const char *name;
    int r = sd_bus_message_read_basic(message, 's', &name);
    if (r < 0)
        return r;

    ARRAY_FOREACH(property, properties, n)
        if (streq(property->name, name))
            return sd_bus_message_read(message, "v", (char[]){ property->type, 0 }, property->value);
    r = sd_bus_message_skip(message, "v");
    return MIN(r, 0);
}

int bus_properties_read(sd_bus_message *message, const BusProperty *properties, size_t n)
{
    size_t n_found = 0;
    int r = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (r >= 0 && n_found < n && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        r = property_read(message, properties, n);
        n_found += r > 0;
        if (r >= 0)
            r = sd_bus_message_exit_container(message);
    }
    return MIN(r, 0);
}
