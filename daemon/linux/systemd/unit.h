/* Lists systemd units and reads their properties over D-Bus, and tells which units memgov may govern. */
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
/* Whether the unit can be a worker: a service, or a scope other than init.scope and memgov's own. */
bool unit_holds_processes(const char *unit);

/*
 * Whether a process may be moved out of this cgroup. Not out of a service or a delegated scope, whose owner
 * would lose track of it, and not out of a cgroup with a memory limit, which it would escape.
 */
bool cgroup_allows_leaving(const char *path);
/* The name of the unit that memgov runs in, or "". */
void unit_of_self(char ret[static UNIT_NAME_SIZE]);

int unit_get(sd_bus *connection, sd_bus_slot **slot, const char *unit, const char *property,
             sd_bus_message_handler_t handler, void *userdata);

/* Build the request that lists the active units matching these globs, and read its reply. */
int units_request_new(sd_bus *connection, char **patterns, sd_bus_message **ret);
int units_reply_visit(sd_bus_message *reply, void (*visit)(const char *unit, void *userdata), void *userdata);
