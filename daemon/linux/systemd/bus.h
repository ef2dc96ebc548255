/* The daemon's asynchronous D-Bus connection to systemd. It reconnects after D-Bus restarts. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/macro.h"

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_NAME ".Manager"
#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

typedef struct BusUser BusUser;

struct BusUser {
    /* Called for each new connection: drop the old slots, add matches, and ask for the present state. */
    void (*connected)(BusUser *user, sd_bus *connection);
    /* May be NULL. Called before the final disconnect, so that the user can call bus_leave(). */
    void (*closing)(BusUser *user);
    BusUser *next, *prev;
};

typedef struct Bus {
    sd_bus *connection; /* NULL while disconnected */
    sd_event_source *retry;
    BusUser *users;
} Bus;

int bus_init(Bus *bus, sd_event *event);
void bus_done(Bus *bus);

/* Connects at once, for a caller that does not run the event loop. */
int bus_connect(Bus *bus);

/* Registers a user of the connection. The first one makes the bus connect. */
void bus_join(Bus *bus, BusUser *user);
void bus_leave(Bus *bus, BusUser *user);

/* Where to put a property of a basic type. A string ('s') is borrowed from the message; a 'b' is an int. */
typedef struct BusProperty {
    const char *name;
    char type;
    void *value;
} BusProperty;

/* Reads an a{sv} until all `properties` are found. The value of a missing property is left unchanged. */
int bus_properties_read(sd_bus_message *message, const BusProperty *properties, size_t n);
