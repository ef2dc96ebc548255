/* Tracks a fleet's systemd units as they start and stop: lists them once, then follows D-Bus signals. */
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/timer.h"
#include "sources/units/fleet.h"

#define RETRY_USEC SECONDS(2)

/* The D-Bus calls that fetch the main PID and the cgroup of a unit that has become active. */
struct UnitQuery {
    Fleet *fleet;
    BusCall call;
    uint32_t main_pid;
    char name[];
};

static void query_free(UnitQuery *query)
{
    name_map_remove(&query->fleet->queries, query->name);
    bus_call_cancel(&query->call);
    free(query);
}

void fleet_retry(Fleet *fleet, int error, const char *what)
{
    workload_warn_ratelimited(fleet->workload, REASON_FAILED, error, "cannot find %s", what);
    timer_arm(fleet->retry, now_usec() + RETRY_USEC);
}

static void query_end(UnitQuery *query, int error)
{
    Fleet *fleet = query->fleet;
    if (error < 0)
        fleet_retry(fleet, error, query->name);
    query_free(query);
    if (fleet->queries.map.n == 0)
        fleet_wake(fleet);
}

static int reply_read(sd_bus_message *reply, const sd_bus_error *error, const char *type, void *ret)
{
    return error ? -sd_bus_error_get_errno(error) : sd_bus_message_read(reply, "v", type, ret);
}

static void warn_no_accounting(Fleet *fleet, const char *name, const char *cgroup)
{
    const char *missing = cgroup_prepare();
    if (missing || access(cgroup_file(cgroup, "").text, F_OK) == 0)
        workload_warn_ratelimited(fleet->workload, REASON_FAILED, 0, "cannot measure %s: %s", name,
                                  missing ? missing : "it needs MemoryAccounting=yes");
}

static int request_cgroup(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    return unit_request_property(connection, ret, CONTAINER_OF(call, UnitQuery, call)->name, "ControlGroup");
}

static void on_cgroup(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    UnitQuery *query = CONTAINER_OF(call, UnitQuery, call);
    const char *cgroup = "";
    int r = reply_read(reply, error, "s", &cgroup);
    if (r < 0 || cgroup[0] != '/') {
        query_end(query, r);
        return;
    }

    /* These errors are normal: an active unit may have no process, or may have stopped already. */
    r = unit_add(query->fleet, query->name, cgroup, (pid_t)query->main_pid);
    if (r == -ENOENT)
        warn_no_accounting(query->fleet, query->name, cgroup);
    query_end(query, r == -ENOENT || r == -ENODEV || r == -ESRCH ? 0 : r);
}

static int request_main_pid(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    return unit_request_property(connection, ret, CONTAINER_OF(call, UnitQuery, call)->name, "MainPID");
}

static void on_main_pid(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    UnitQuery *query = CONTAINER_OF(call, UnitQuery, call);
    int r = reply_read(reply, error, "u", &query->main_pid);
    if (r < 0)
        query_end(query, r);
    else
        bus_call_first(&query->fleet->workload->engine->bus, call, request_cgroup, on_cgroup);
}

bool fleet_is_up(const Fleet *fleet, const char *name)
{
    const UnitMember *unit = fleet_find(fleet, name);
    return unit ? !unit->stopping : name_map_get(&fleet->queries, name) != NULL;
}

/* Where its main process is tells the cgroup, which saves two calls to systemd. */
static bool unit_add_by_pid(Fleet *fleet, const char *name, pid_t main_pid)
{
    CgroupPath path;
    char unit[UNIT_NAME_SIZE];
    if (main_pid == 0 || starts_is_querying(fleet, name) ||
        proc_cgroup_read(main_pid, "", path.text, sizeof(path.text)) < 0)
        return false;

    path.text[unit_from_cgroup(path.text, unit)] = '\0';
    return streq(unit, name) && unit_add(fleet, name, path.text, main_pid) == 0;
}

/* `main_pid` is 0 if it is not known. */
static void unit_note_up(Fleet *fleet, const char *name, pid_t main_pid)
{
    if (fleet_is_up(fleet, name))
        return;
    UnitMember *former = fleet_find(fleet, name);
    if (former)
        unit_retire(former);
    if (unit_add_by_pid(fleet, name, main_pid))
        return;

    size_t size = strlen(name) + 1;
    UnitQuery *query = calloc(1, sizeof(UnitQuery) + size);
    if (!query || name_map_put(&fleet->queries, memcpy(query->name, name, size), query) < 0) {
        free(query);
        fleet_retry(fleet, -ENOMEM, name);
        return;
    }
    query->fleet = fleet;

    Bus *bus = &fleet->workload->engine->bus;
    if (unit_is_service(name))
        bus_call(bus, &query->call, request_main_pid, on_main_pid);
    else
        bus_call(bus, &query->call, request_cgroup, on_cgroup);
}

static void unit_note_state(Fleet *fleet, const char *name, UnitState state)
{
    UnitMember *unit = fleet_find(fleet, name);
    UnitQuery *query = name_map_get(&fleet->queries, name);

    if (state == UNIT_UP) {
        unit_note_up(fleet, name, fleet->announced_pid);
    } else if (query) {
        query_end(query, 0);
    } else if (unit && state == UNIT_STOPPING) {
        unit->stopping = unit->member.worker.is_protected = true;
    } else if (unit) {
        unit_retire(unit);
    }

    if (state == UNIT_DOWN && !fleet_restarts(fleet, name))
        overrides_undo(fleet->overrides, fleet, name);
}

static void on_unit_changed(BusUser *user, const UnitChange *change)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, bus_user);
    if (!fleet_owns(fleet, change->unit)) {
        LIST_FOREACH(slice, fleet->slices)
            slice->checked = false;
        return;
    }

    UnitMember *unit = fleet_find(fleet, change->unit);
    if (unit && change->result && streq(change->result, "oom-kill"))
        unit_check_oom(unit, true);
    if (unit && !unit->stopping)
        unit_set_main(unit, (pid_t)change->main_pid);
    if (change->state) {
        starts_note_change(fleet, change);
        unit_note_state(fleet, change->unit, unit_state_parse(change->state));
    }
    fleet->announced_pid = (pid_t)change->main_pid;
}

static void unit_note_listed(const char *name, UnitState state, void *userdata)
{
    Fleet *fleet = userdata;
    if (state != UNIT_UP && fleet_restarts(fleet, name))
        starts_query(fleet, name);
    if (state != UNIT_UP || !fleet_owns(fleet, name))
        return;

    /* The unit may have been restarted, in a new cgroup, while D-Bus was disconnected. */
    UnitMember *unit = fleet_find(fleet, name);
    if (unit && cgroup_stat_read_current(&unit->group) == -ENODEV)
        unit_retire(unit);
    else if (unit)
        unit->listed = unit->moved = true;
    starts_query(fleet, name);
    unit_note_up(fleet, name, 0);
}

static int request_listing(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const Workload *workload = CONTAINER_OF(call, Fleet, listing)->workload;
    _cleanup_(strv_freep) char **patterns = NULL;
    int r = 0;
    STRV_FOREACH(pattern, workload->policy->match.units)
        r = r < 0 ? r : strv_add(&patterns, *pattern);
    STRV_FOREACH(name, workload->named_units)
        r = r < 0 ? r : strv_add(&patterns, *name);
    return r < 0 ? r : units_request_by_patterns(connection, ret, patterns);
}

static void on_listing(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Fleet *fleet = CONTAINER_OF(call, Fleet, listing);
    Governor *governor = &fleet->workload->governor;
    WORKER_FOREACH(worker, governor)
        unit_of(worker)->listed = unit_is_container(unit_of(worker));

    int r = error ? -sd_bus_error_get_errno(error) : units_reply_visit(reply, unit_note_listed, fleet);
    if (r < 0) {
        fleet_retry(fleet, r, "the units");
        return;
    }

    WORKER_FOREACH(worker, governor) {
        UnitMember *unit = unit_of(worker);
        if (!unit->listed && !worker->sample.gone && !fleet_restarts(fleet, unit->name)) {
            unit_retire(unit);
            overrides_undo(fleet->overrides, fleet, unit->name);
        }
    }
    fleet->listed = true;
    fleet_wake(fleet);
}

static int request_names(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    return units_request_by_names(connection, ret,
                                  CONTAINER_OF(call, Fleet, listing)->workload->policy->match.units);
}

static void unit_note_named(const char *name, _unused_ UnitState state, void *userdata)
{
    Fleet *fleet = userdata;
    if (strv_add(&fleet->workload->named_units, name) < 0)
        fleet_retry(fleet, -ENOMEM, name);
}

/* Listings and signals know a unit only by its primary name, so aliases are resolved first. */
static void on_names(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Fleet *fleet = CONTAINER_OF(call, Fleet, listing);
    Workload *workload = fleet->workload;
    if (reply)
        workload->named_units = strv_free(workload->named_units);
    int r = error ? -sd_bus_error_get_errno(error) : units_reply_visit(reply, unit_note_named, fleet);
    if (r < 0)
        fleet_retry(fleet, r, "the units");
    bus_call(&workload->engine->bus, call, request_listing, on_listing);
}

void fleet_list(Fleet *fleet)
{
    Bus *bus = &fleet->workload->engine->bus;
    if (!fleet->overrides || !bus_is_connected(bus))
        return;

    /* The services that wrap containers are known by their primary names already. */
    if (!fleet->workload->policy->match.containers)
        bus_call(bus, &fleet->listing, request_names, on_names);
    else if (strv_length(fleet->workload->named_units) > 0)
        bus_call(bus, &fleet->listing, request_listing, on_listing);
    else
        fleet->listed = true;
}

static void on_connected(BusUser *user)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, bus_user);
    restarts_drop(fleet);
    starts_drop(fleet);
    fleet_list(fleet);
}

/* An alias or a start limit may have changed. */
static void on_reloaded(BusUser *user)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, bus_user);
    if (fleet->workload->named_units || fleet->starts)
        fleet_list(fleet);
}

static int on_retry(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    fleet_list(userdata);
    return 0;
}

int fleet_follow(Fleet *fleet)
{
    if (fleet->overrides)
        return 0;

    Overrides *overrides = overrides_of(&fleet->workload->engine->bus, UNIT_MEMORY_MAX, fleet_on_refused);
    int r = overrides ? timer_new(fleet->workload->engine->event, on_retry, fleet, &fleet->retry) : -ENOMEM;
    if (r < 0)
        return r;

    fleet->overrides = overrides;
    fleet->workload->needs_bus = true;
    fleet->bus_user = (BusUser){
        .connected = on_connected,
        .unit_changed = on_unit_changed,
        .job_removed = fleet_on_job_removed,
        .reloaded = on_reloaded,
    };
    bus_join(&fleet->workload->engine->bus, &fleet->bus_user);
    return 0;
}

void fleet_unfollow(Fleet *fleet)
{
    if (fleet->bus_user.connected)
        bus_leave(&fleet->workload->engine->bus, &fleet->bus_user);
    restarts_drop(fleet);
    starts_drop(fleet);
    bus_call_cancel(&fleet->listing);
    MAP_FOREACH(entry, &fleet->queries.map)
        bus_call_cancel(&((UnitQuery *)entry->value)->call);
    map_free_values(&fleet->queries.map);
    fleet->workload->named_units = strv_free(fleet->workload->named_units);
    sd_event_source_disable_unref(fleet->retry);
}
