#include "linux/systemd/properties.h"

#include "linux/systemd/unit.h"

typedef struct PropertyCall {
    BusCall call;
    PropertyQuery *query;
    BusProperty property;
} PropertyCall;

struct PropertyQuery {
    const char *unit;
    PropertyQueryDone done;
    void *userdata;
    size_t n_calls, n_replies;
    PropertyCall calls[];
};

static int bytes_read(sd_bus_message *message, uint64_t *ret)
{
    const void *bytes = NULL;
    size_t n = 0;
    int r = sd_bus_message_enter_container(message, 'v', "ay");
    if (r >= 0)
        r = sd_bus_message_read_array(message, 'y', &bytes, &n);
    if (n >= sizeof(*ret))
        memcpy(ret, bytes, sizeof(*ret));
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int value_read(sd_bus_message *message, const BusProperty *property)
{
    return property->type == 'a'
               ? bytes_read(message, property->value)
               : sd_bus_message_read(message, "v", (char[]){ property->type, 0 }, property->value);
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
            return value_read(message, property);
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

static int request_property(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const PropertyCall *get = CONTAINER_OF(call, PropertyCall, call);
    return unit_request_property_of(connection, ret, get->query->unit, UNIT_INTERFACE, get->property.name);
}

static void on_property(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    const PropertyCall *get = CONTAINER_OF(call, PropertyCall, call);
    PropertyQuery *query = get->query;
    int r = error ? -sd_bus_error_get_errno(error) : value_read(reply, &get->property);
    if (r < 0 || ++query->n_replies == query->n_calls)
        query->done(query->userdata, MIN(r, 0));
}

PropertyQuery *property_query_new(Bus *bus, const char *unit, const BusProperty *properties, size_t n,
                                  PropertyQueryDone done, void *userdata)
{
    PropertyQuery *query = malloc(sizeof(PropertyQuery) + n * sizeof(PropertyCall));
    if (!query)
        return NULL;

    *query = (PropertyQuery){ .unit = unit, .done = done, .userdata = userdata, .n_calls = n };
    for (size_t i = 0; i < n; i++) {
        query->calls[i] = (PropertyCall){ .query = query, .property = properties[i] };
        bus_call(bus, &query->calls[i].call, request_property, on_property);
    }
    return query;
}

PropertyQuery *property_query_free(PropertyQuery *query)
{
    if (query)
        ARRAY_FOREACH(get, query->calls, query->n_calls)
            bus_call_cancel(&get->call);
    free(query);
    return NULL;
}
