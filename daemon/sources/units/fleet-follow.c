/* Tracks a fleet's systemd units as they start and stop: lists them once, then follows D-Bus signals. */
#include <unistd.h>

#include "linux/file.h"
#include "linux/timer.h"
#include "sources/units/fleet.h"

#define RETRY_USEC SECONDS(2)

/* D-Bus allows 128 pending calls per connection. Leave room, so that restarts never wait for queries. */
#define PENDING_QUERIES_MAX 8

#define UNIT_MATCH                                                              \
    "type='signal',sender='" SYSTEMD_NAME "',path_namespace='" UNIT_PATH_PREFIX \
    "',interface='" PROPERTIES_INTERFACE "',member='PropertiesChanged'"

/* The D-Bus calls that fetch the main PID and the cgroup of a unit that has become active. */
struct UnitQuery {
    UnitQuery *next, *prev;
    Fleet *fleet;
    sd_bus_slot *call; /* NULL while the query is still queued */
    uint32_t main_pid;
    char name[];
};

static void queries_advance(Fleet *fleet);

static void query_free(UnitQuery *query)
{
    Fleet *fleet = query->fleet;
    if (query->call)
        LIST_REMOVE(fleet->asking, query);
    else
        LIST_REMOVE(fleet->waiting, query);
    map_remove(&fleet->queries, hash_string(query->name));
    sd_bus_slot_unref(query->call);
    free(query);
}

/* Logs the failure and schedules a new listing of the units, which finds whatever was missed. */
static void fleet_retry(Fleet *fleet, int error, const char *what)
{
    workload_warn_ratelimited(fleet->workload, REASON_FAILED, error, "cannot find %s", what);
    timer_arm(fleet->retry, now_usec() + RETRY_USEC);
}

static int query_end(UnitQuery *query, int error)
{
    Fleet *fleet = query->fleet;
    if (error < 0)
        fleet_retry(fleet, error, query->name);
    query_free(query);
    queries_advance(fleet);
    if (fleet->queries.n == 0)
        fleet_wake(fleet);
    return 0;
}

static int reply_read(sd_bus_message *reply, const char *type, void *ret)
{
    return sd_bus_message_is_method_error(reply, NULL) ? -sd_bus_message_get_errno(reply)
                                                       : sd_bus_message_read(reply, "v", type, ret);
}

static void warn_no_accounting(Fleet *fleet, const char *name, const char *cgroup)
{
    const char *missing = cgroup_prepare();
    if (missing || access(cgroup_file(cgroup, "").text, F_OK) == 0)
        workload_warn_ratelimited(fleet->workload, REASON_FAILED, 0, "cannot measure %s: %s", name,
                                  missing ? missing : "it needs MemoryAccounting=yes");
}

static int on_cgroup(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    UnitQuery *query = userdata;
    const char *cgroup = "";
    int r = reply_read(reply, "s", &cgroup);
    if (r < 0 || cgroup[0] != '/')
        return query_end(query, r);

    /* These errors are normal: an active unit may have no process, or may have stopped already. */
    r = unit_add(query->fleet, query->name, cgroup, (pid_t)query->main_pid);
    if (r == -ENOENT)
        warn_no_accounting(query->fleet, query->name, cgroup);
    return query_end(query, r == -ENOENT || r == -ENODEV || r == -ESRCH ? 0 : r);
}

static int query_send(UnitQuery *query, const char *property, sd_bus_message_handler_t handler)
{
    sd_bus_slot *call;
    int r = unit_get(query->fleet->workload->engine->bus.connection, &call, query->name, property, handler,
                     query);
    if (r >= 0) {
        sd_bus_slot_unref(query->call);
        query->call = call;
    }
    return r;
}

static int on_main_pid(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    UnitQuery *query = userdata;
    int r = reply_read(reply, "u", &query->main_pid);
    if (r >= 0)
        r = query_send(query, "ControlGroup", on_cgroup);
    return r < 0 ? query_end(query, r) : 0;
}

static void queries_advance(Fleet *fleet)
{
    size_t n_pending = 0;
    LIST_FOREACH(query, fleet->asking)
        n_pending++;

    LIST_FOREACH(query, fleet->waiting) {
        if (n_pending++ >= PENDING_QUERIES_MAX)
            return;
        int r = unit_is_service(query->name) ? query_send(query, "MainPID", on_main_pid)
                                             : query_send(query, "ControlGroup", on_cgroup);
        if (r < 0) {
            fleet_retry(fleet, r, query->name);
            return;
        }
        LIST_REMOVE(fleet->waiting, query);
        LIST_PREPEND(fleet->asking, query);
    }
}

bool fleet_is_up(const Fleet *fleet, const char *name)
{
    const UnitMember *unit = fleet_find(fleet, name);
    return unit ? !unit->stopping : map_get(&fleet->queries, hash_string(name)) != NULL;
}

static void unit_note_up(Fleet *fleet, const char *name)
{
    if (fleet_is_up(fleet, name))
        return;
    UnitMember *former = fleet_find(fleet, name);
    if (former)
        unit_retire(former);

    size_t size = strlen(name) + 1;
    UnitQuery *query = calloc(1, sizeof(UnitQuery) + size);
    if (!query || map_put(&fleet->queries, hash_string(name), query) < 0) {
        free(query);
        fleet_retry(fleet, -ENOMEM, name);
        return;
    }
    query->fleet = fleet;
    memcpy(query->name, name, size);
    LIST_PREPEND(fleet->waiting, query);
}

static void unit_note_state(Fleet *fleet, const char *name, UnitState state)
{
    UnitMember *unit = fleet_find(fleet, name);
    UnitQuery *query = map_get(&fleet->queries, hash_string(name));

    if (state == UNIT_UP) {
        unit_note_up(fleet, name);
    } else if (query) {
        query_end(query, 0);
    } else if (unit && state == UNIT_STOPPING) {
        unit->stopping = unit->member.worker.is_protected = true;
    } else if (unit) {
        unit_retire(unit);
    }

    if (state == UNIT_DOWN && !fleet_restarts(fleet, name))
        overrides_undo(fleet->overrides, fleet, name);
    queries_advance(fleet);
}

static void unit_note_details(UnitMember *unit, sd_bus_message *message)
{
    const char *result = "";
    uint32_t main_pid = 0;
    const BusProperty properties[] = { { "Result", 's', &result }, { "MainPID", 'u', &main_pid } };
    bus_properties_read(message, properties, ELEMENTSOF(properties));

    if (streq(result, "oom-kill"))
        unit_check_oom(unit, true);
    if (!unit->stopping)
        unit_set_main(unit, (pid_t)main_pid);
}

static int on_unit_changed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Fleet *fleet = userdata;
    _cleanup_free_ char *name = NULL;
    if (sd_bus_path_decode(sd_bus_message_get_path(message), UNIT_PATH_PREFIX, &name) <= 0)
        return 0;
    if (!fleet_owns(fleet, name)) {
        LIST_FOREACH(slice, fleet->slices)
            slice->checked = false;
        return 0;
    }

    const char *interface, *state = NULL;
    if (sd_bus_message_read(message, "s", &interface) < 0)
        return 0;

    UnitMember *unit = fleet_find(fleet, name);
    if (unit && streq(interface, unit_interface(name)))
        unit_note_details(unit, message);
    else if (streq(interface, SYSTEMD_NAME ".Unit") &&
             bus_properties_read(message, &(BusProperty){ "ActiveState", 's', &state }, 1) == 0 && state)
        unit_note_state(fleet, name, unit_state_parse(state));
    return 0;
}

static void unit_note_listed(const char *name, void *userdata)
{
    Fleet *fleet = userdata;
    if (!fleet_owns(fleet, name))
        return;

    /* The unit may have been restarted, in a new cgroup, while D-Bus was disconnected. */
    UnitMember *unit = fleet_find(fleet, name);
    if (unit && cgroup_stat_read_current(&unit->group) == -ENODEV)
        unit_retire(unit);
    else if (unit)
        unit->listed = unit->moved = true;
    unit_note_up(fleet, name);
}

static int on_listing(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    Fleet *fleet = userdata;
    Governor *governor = &fleet->workload->governor;
    fleet->listing = sd_bus_slot_unref(fleet->listing);
    WORKER_FOREACH(worker, governor)
        unit_of(worker)->listed = false;

    int r = units_reply_visit(reply, unit_note_listed, fleet);
    if (r < 0) {
        fleet_retry(fleet, r, "the units");
        return 0;
    }

    WORKER_FOREACH(worker, governor) {
        UnitMember *unit = unit_of(worker);
        if (!unit->listed && !worker->sample.gone && !fleet_restarts(fleet, unit->name)) {
            unit_retire(unit);
            overrides_undo(fleet->overrides, fleet, unit->name);
        }
    }
    fleet->listed = true;
    queries_advance(fleet);
    fleet_wake(fleet);
    return 0;
}

void fleet_list(Fleet *fleet)
{
    sd_bus *connection = fleet->workload->engine->bus.connection;
    if (!connection)
        return;

    _cleanup_(sd_bus_message_unrefp) sd_bus_message *request = NULL;
    fleet->listing = sd_bus_slot_unref(fleet->listing);
    int r = units_request_new(connection, fleet->workload->policy->match.units, &request);
    if (r >= 0)
        r = sd_bus_call_async(connection, &fleet->listing, request, on_listing, fleet, 0);
    if (r < 0)
        fleet_retry(fleet, r, "the units");
}

static void calls_drop(Fleet *fleet)
{
    LIST_FOREACH(query, fleet->asking)
        query_free(query);
    LIST_FOREACH(query, fleet->waiting)
        query_free(query);
    restarts_drop(fleet);
    fleet->unit_match = sd_bus_slot_unref(fleet->unit_match);
    fleet->job_match = sd_bus_slot_unref(fleet->job_match);
    fleet->listing = sd_bus_slot_unref(fleet->listing);
}

static void on_connected(BusUser *user, sd_bus *connection)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, bus_user);
    calls_drop(fleet);

    int r = sd_bus_add_match_async(connection, &fleet->unit_match, UNIT_MATCH, on_unit_changed, NULL, fleet);
    if (r >= 0)
        r = sd_bus_match_signal_async(connection, &fleet->job_match, SYSTEMD_NAME, SYSTEMD_PATH,
                                      SYSTEMD_MANAGER, "JobRemoved", fleet_on_job_removed, NULL, fleet);
    if (r < 0)
        fleet_retry(fleet, r, "the units");
    else
        fleet_list(fleet);
}

static int on_retry(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Fleet *fleet = userdata;
    sd_bus *connection = fleet->workload->engine->bus.connection;
    if (connection && !fleet->job_match)
        on_connected(&fleet->bus_user, connection);
    else
        fleet_list(fleet);
    return 0;
}

int fleet_follow(Fleet *fleet)
{
    int r = timer_new(fleet->workload->engine->event, on_retry, fleet, &fleet->retry);
    if (r < 0)
        return r;

    fleet->bus_user.connected = on_connected;
    bus_join(&fleet->workload->engine->bus, &fleet->bus_user);
    return 0;
}

void fleet_unfollow(Fleet *fleet)
{
    if (fleet->bus_user.connected)
        bus_leave(&fleet->workload->engine->bus, &fleet->bus_user);
    calls_drop(fleet);
    map_done(&fleet->queries);
    sd_event_source_disable_unref(fleet->retry);
}
