/* Reads the properties of systemd's units: from a message that has many, or by asking for each. */
#pragma once

#include "linux/systemd/bus.h"

/*
 * Where to put a property. A string ('s') is borrowed from the message; a 'b' is an int. Of an array of bytes
 * ('a'), the first eight go in a uint64_t.
 */
typedef struct BusProperty {
    const char *name;
    char type;
    void *value;
} BusProperty;

/* Reads an a{sv} until all `properties` are found. The value of a missing property is left unchanged. */
int bus_properties_read(sd_bus_message *message, const BusProperty *properties, size_t n);

typedef struct PropertyQuery PropertyQuery;
typedef void (*PropertyQueryDone)(void *userdata, int error);

/*
 * Asks for these properties of the Unit interface, in order and before any later bus_call(). None may be a
 * string. GetAll would have systemd search the unit directories for UnitFileState and UnitFilePreset, anew
 * after each daemon-reload, which costs it ten times as much as all the rest.
 *
 * `unit` and the values must outlive the query. `done` must free it. Returns NULL without memory.
 */
PropertyQuery *property_query_new(Bus *bus, const char *unit, const BusProperty *properties, size_t n,
                                  PropertyQueryDone done, void *userdata);
/* Cancels what is left of the query, which may be NULL. Returns NULL. */
PropertyQuery *property_query_free(PropertyQuery *query);
