/* systemd's units: their names, and the calls that memgov makes about them. */
#pragma once

#include "linux/systemd/bus.h"
#include "linux/systemd/unit-name.h"

#define UNIT_PATH_PREFIX SYSTEMD_PATH "/unit"

typedef enum UnitState {
    UNIT_DOWN, /* or not up yet */
    UNIT_UP,
    UNIT_STOPPING,
} UnitState;

UnitState unit_state_parse(const char *active_state);

/* "org.freedesktop.systemd1.Service" for a service; NULL for all but services, scopes and slices. */
const char *unit_interface(const char *unit);
/* Whether it can be a worker: a service or a scope, but not PID 1's, nor one of memgov's making. */
bool unit_holds_processes(const char *unit);

/*
 * Whether a process may be taken out of this cgroup: not out of a service or a delegated scope, whose owner
 * would lose it, nor from under a memory limit.
 */
bool cgroup_allows_leaving(const char *path);
/* "" if memgov runs in no unit. */
void unit_of_self(char ret[static UNIT_NAME_SIZE]);

int unit_get(sd_bus *connection, sd_bus_slot **slot, const char *unit, const char *property,
             sd_bus_message_handler_t handler, void *userdata);

/* The request for the units that are up and match these globs, and its reply. */
int units_request_new(sd_bus *connection, char **patterns, sd_bus_message **ret);
int units_reply_visit(sd_bus_message *reply, void (*visit)(const char *unit, void *userdata), void *userdata);
