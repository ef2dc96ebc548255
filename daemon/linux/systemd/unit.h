/* Lists systemd units and reads their properties over D-Bus, and tells which units memgov may govern. */
#pragma once

#include "linux/systemd/properties.h"
#include "linux/systemd/unit-name.h"

typedef enum UnitState {
    UNIT_DOWN, /* or not up yet */
    UNIT_UP,
    UNIT_STOPPING,
} UnitState;

/* A state that a later systemd adds counts as up, as `refreshing` turned out to be. */
UnitState unit_state_parse(const char *active_state);

/* "org.freedesktop.systemd1.Service" for a service; NULL for all but services, scopes and slices. */
const char *unit_interface(const char *unit);
/* Whether the unit can be a worker: a service, or a scope other than init.scope and memgov's own. */
bool unit_holds_processes(const char *unit);

/*
 * Whether this is the root cgroup or a scope, with no memory limit that a process would escape by leaving.
 * The owner of a service would lose track of it. So would that of a delegated scope: ask systemd about that.
 */
bool cgroup_allows_leaving(const char *path);
/* The name of the unit that memgov runs in, or "". */
void unit_of_self(char ret[static UNIT_NAME_SIZE]);

/* Build the requests for one property, by default of unit_interface(), and for all of an interface ("" for
 * all). */
int unit_request_property_of(sd_bus *connection, sd_bus_message **ret, const char *unit,
                             const char *interface, const char *property);
int unit_request_property(sd_bus *connection, sd_bus_message **ret, const char *unit, const char *property);
int unit_request_properties(sd_bus *connection, sd_bus_message **ret, const char *unit,
                            const char *interface);

/* Lists the units whose primary names match these globs. */
int units_request_by_patterns(sd_bus *connection, sd_bus_message **ret, char **patterns);
/* Lists, under their primary names, the units that are named in full among `patterns`, even by an alias. */
int units_request_by_names(sd_bus *connection, sd_bus_message **ret, char **patterns);

/* Reads the reply to either listing. Visits only units that can be workers. */
typedef void (*UnitVisit)(const char *unit, UnitState state, void *userdata);
int units_reply_visit(sd_bus_message *reply, UnitVisit visit, void *userdata);
