/* Asks systemd about each service. All of a service's properties cost it many times what these few do. */
#include "cmd/ctl/scan/scan.h"
#include "linux/systemd/unit.h"

#define SERVICE_INTERFACE SYSTEMD_NAME ".Service"
#define UNIT_INTERFACE SYSTEMD_NAME ".Unit"
#define PATIENCE_USEC SECONDS(5)
/* The system bus allows 128. */
#define PENDING_MAX 64

typedef struct Property {
    const char *interface, *name;
    int (*read)(sd_bus_message *reply, void *field);
    size_t offset;
    bool for_pools, for_others;
} Property;

typedef struct Asker {
    sd_bus *bus;
    size_t n_pending;
    int error;
} Asker;

typedef struct Query {
    Asker *asker;
    const Property *property;
    UnitFacts *facts;
} Query;

static int word_read(sd_bus_message *reply, void *field)
{
    const char *word;
    int r = sd_bus_message_read(reply, "v", "s", &word);
    if (r > 0)
        string_copy(field, UNIT_WORD_SIZE, word);
    return r;
}

static int switch_read(sd_bus_message *reply, void *field)
{
    int value = 0, r = sd_bus_message_read(reply, "v", "b", &value);
    *(bool *)field = value;
    return r;
}

static int timer_read(sd_bus_message *reply, void *field)
{
    const char *unit;
    int r = sd_bus_message_enter_container(reply, 'v', "as");
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "s");
    while (r >= 0 && (r = sd_bus_message_read_basic(reply, 's', &unit)) > 0)
        *(bool *)field |= unit_has_type(unit, ".timer");
    return r;
}

#define AT(field) offsetof(UnitFacts, field)
static const Property properties[] = {
    { SERVICE_INTERFACE, "Delegate", switch_read, AT(delegated), true, false },
    { SERVICE_INTERFACE, "KillMode", word_read, AT(kill_mode), true, true },
    { SERVICE_INTERFACE, "Type", word_read, AT(type), false, true },
    { SERVICE_INTERFACE, "Restart", word_read, AT(restart), false, true },
    { UNIT_INTERFACE, "TriggeredBy", timer_read, AT(has_timer), false, true },
    { UNIT_INTERFACE, "DefaultDependencies", switch_read, AT(has_default_dependencies), false, true },
};

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    Query *query = userdata;
    query->asker->n_pending--;
    int r = -sd_bus_message_get_errno(reply);
    if (r == 0)
        r = query->property->read(reply, (char *)query->facts + query->property->offset);
    query->facts->n_unanswered -= r >= 0;
    if (r == -ETIMEDOUT || r == -EACCES)
        query->asker->error = r;
    return 0;
}

static void asker_wait(Asker *asker, size_t n_pending)
{
    while (asker->error == 0 && asker->n_pending > n_pending) {
        int r = sd_bus_process(asker->bus, NULL);
        if (r == 0)
            r = sd_bus_wait(asker->bus, PATIENCE_USEC) ?: -ETIMEDOUT;
        asker->error = asker->error ?: MIN(r, 0);
    }
}

static void query_send(Query *query, const char *unit)
{
    _cleanup_free_ char *object = NULL;
    Asker *asker = query->asker;
    query->facts->n_unanswered++;
    asker_wait(asker, PENDING_MAX - 1);

    int r = asker->error ?: sd_bus_path_encode(UNIT_PATH_PREFIX, unit, &object);
    if (r >= 0)
        r = sd_bus_call_method_async(asker->bus, NULL, SYSTEMD_NAME, object, PROPERTIES_INTERFACE, "Get",
                                     on_reply, query, "ss", query->property->interface,
                                     query->property->name);
    asker->n_pending += r >= 0;
    asker->error = MIN(r, 0);
}

static bool property_matters(const Property *property, const ScanService *service)
{
    if (!service->unit || service->is_system || service->fragile)
        return false;
    return service_has_pool_preset(service) ? property->for_pools : property->for_others;
}

int unit_facts_read(Scan *scan)
{
    _cleanup_free_ Query *queries = calloc(scan->n_services * ELEMENTSOF(properties), sizeof(Query));
    Query *query = queries;
    Asker asker = { 0 };
    if (!queries)
        return -ENOMEM;

    SERVICE_FOREACH(service, scan)
    ARRAY_FOREACH(property, properties, ELEMENTSOF(properties)) {
        if (!property_matters(property, service))
            continue;
        if (query == queries) {
            int r = sd_bus_open_system(&asker.bus);
            asker.error = MIN(r, 0);
        }
        *query = (Query){ &asker, property, &service->facts };
        query_send(query++, service->unit);
    }
    asker_wait(&asker, 0);
    sd_bus_close_unref(asker.bus);

    if (asker.error < 0)
        scan_note(scan, "What units lack is not known, since systemd cannot be asked over D-Bus: %s.",
                  strerror(-asker.error));
    return 0;
}
