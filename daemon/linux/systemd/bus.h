/*
 * The daemon's asynchronous D-Bus connection to systemd. It reconnects after D-Bus restarts. D-Bus limits the
 * signal matches and the pending calls of a connection, so all users share one set of matches and one queue.
 */
#pragma once

#include <systemd/sd-bus.h>

#include "base/macro.h"

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_NAME ".Manager"
#define UNIT_INTERFACE SYSTEMD_NAME ".Unit"
#define UNIT_PATH_PREFIX SYSTEMD_PATH "/unit"
#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

/* The system bus allows 128. Fewer keep an urgent call from waiting behind many others in systemd. */
#define BUS_PENDING_MAX 16

typedef struct Bus Bus;
typedef struct BusUser BusUser;
typedef struct BusCall BusCall;

/* One PropertiesChanged signal. systemd sends `state` in one signal, and the rest in another before it. */
typedef struct UnitChange {
    const char *unit;    /* the primary name, never an alias */
    const char *state;   /* ActiveState, or NULL */
    const char *result;  /* or NULL */
    uint64_t invocation; /* comes with `state`: changes with each start, and is 0 before the first */
    uint32_t main_pid;   /* or 0 */
} UnitChange;

/* Each callback may be NULL. */
struct BusUser {
    /* Called for each new connection. Signals may have been missed, so ask for the present state. */
    void (*connected)(BusUser *user);
    /* Called before the final disconnect, so that the user can call bus_leave(). */
    void (*closing)(BusUser *user);
    void (*unit_changed)(BusUser *user, const UnitChange *change);
    void (*job_removed)(BusUser *user, const char *job, const char *unit, const char *result);
    /* systemd has read its unit files again, so an alias may now stand for another unit. */
    void (*reloaded)(BusUser *user);
    /* For how long further signals may gather after one has come. A restart alone brings a dozen. */
    uint64_t signal_delay_usec;
    BusUser *next, *prev;
};

/* Builds the request when its turn comes, so that a waiting call holds no message. */
typedef int (*BusRequest)(BusCall *call, sd_bus *connection, sd_bus_message **ret);
/* Gets either a reply or an error. It may free the call, or start it again. */
typedef void (*BusReplied)(BusCall *call, sd_bus_message *reply, const sd_bus_error *error);

/* A method call, embedded in its caller. Start from zero. */
struct BusCall {
    Bus *bus; /* NULL unless it is queued or awaits its reply */
    BusCall *next, *prev;
    BusRequest request;
    BusReplied replied;
};

/* A call that was sent. D-Bus counts it until the reply comes, even if it was canceled. */
typedef struct BusPending {
    Bus *bus;
    sd_bus_slot *slot;
    BusCall *call; /* NULL once canceled */
} BusPending;

struct Bus {
    sd_bus *connection;                /* NULL while disconnected */
    sd_event_source *socket, *timeout; /* of the connection */
    sd_event_source *retry, *sender;
    uint64_t gathers_until_usec; /* the socket is not read before then; or 0 */
    BusUser *users;
    BusCall *queue, *queue_last;
    BusPending pending[BUS_PENDING_MAX];
};

int bus_init(Bus *bus, sd_event *event);
void bus_done(Bus *bus);

/* Connects at once, for a caller that does not run the event loop. */
int bus_connect(Bus *bus);

/* Registers a user of the connection. The first one makes the bus connect. */
void bus_join(Bus *bus, BusUser *user);
void bus_leave(Bus *bus, BusUser *user);

bool bus_is_connected(const Bus *bus);
/* Handles the signals that were left to gather. */
void bus_drain(Bus *bus);

/* Queues a call, in place of any that `call` was in use for. Without a connection it ends with an error. */
void bus_call(Bus *bus, BusCall *call, BusRequest request, BusReplied replied);
/* The same, but ahead of the calls that are queued. */
void bus_call_first(Bus *bus, BusCall *call, BusRequest request, BusReplied replied);
void bus_call_cancel(BusCall *call);

static inline bool bus_call_is_open(const BusCall *call)
{
    return call->bus;
}

/* For a caller that does not run the event loop: handles one message. Returns 0 if none came in time. */
int bus_wait(Bus *bus, uint64_t timeout_usec);

/* Builds a call to a method of systemd's manager. */
int manager_request_new(sd_bus *connection, sd_bus_message **ret, const char *method, const char *types, ...);
const char *bus_error_text(const sd_bus_error *error);
