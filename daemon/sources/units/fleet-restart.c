/* Recycles a unit by restarting it. That is one systemd job, so it completes even if memgov is killed. */
#include "sources/units/fleet.h"

struct Restart {
    Restart *next, *prev;
    Fleet *fleet;
    BusCall call;
    char *job; /* the job's D-Bus object path, once systemd has replied */
    char name[];
};

static void restart_free(Restart *restart)
{
    LIST_REMOVE(restart->fleet->restarts, restart);
    bus_call_cancel(&restart->call);
    free(restart->job);
    free(restart);
}

void restarts_drop(Fleet *fleet)
{
    LIST_FOREACH(restart, fleet->restarts) {
        /* Without a reply, the request may never have reached systemd. */
        if (!restart->job)
            recycle_failed(&fleet->workload->governor, 0, hash_string(restart->name));
        restart_free(restart);
    }
}

bool fleet_restarts(const Fleet *fleet, const char *name)
{
    LIST_FOREACH(restart, fleet->restarts)
        if (streq(restart->name, name))
            return true;
    return false;
}

static void restart_fail(const Restart *restart, const char *why)
{
    Workload *workload = restart->fleet->workload;
    Text text = TEXT_FIXED(1024);
    text_addf(&text, "cannot restart %s: %s", restart->name, why);
    workload_report(workload,
                    &(Decision){ ACTION_WARN, REASON_FAILED, .name = restart->name, .detail = text.data },
                    NULL);
    recycle_failed(&workload->governor, 0, hash_string(restart->name));
    fleet_wake(restart->fleet);
}

static void unit_note_stopped(Fleet *fleet, const char *name)
{
    recycle_withdraw(&fleet->workload->governor, hash_string(name));
    overrides_undo(fleet->overrides, fleet, name);
    fleet_wake(fleet);
}

static void on_queued(BusCall *call, sd_bus_message *reply, const sd_bus_error *refusal)
{
    Restart *restart = CONTAINER_OF(call, Restart, call);
    const char *job;

    if (sd_bus_error_has_name(refusal, SYSTEMD_NAME ".TransactionIsDestructive") &&
        !fleet_is_up(restart->fleet, restart->name))
        unit_note_stopped(restart->fleet, restart->name);
    else if (refusal)
        restart_fail(restart, bus_error_text(refusal));
    else if (sd_bus_message_read(reply, "o", &job) > 0)
        restart->job = strdup(job);

    if (!restart->job)
        restart_free(restart);
}

/* TryRestartUnit leaves a stopped unit stopped, and the job mode "fail" does not replace a queued stop. */
static int request_restart(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    return manager_request_new(connection, ret, "TryRestartUnit", "ss",
                               CONTAINER_OF(call, Restart, call)->name, "fail");
}

int unit_restart(Member *member)
{
    Fleet *fleet = fleet_of(member->workload);
    Bus *bus = &member->workload->engine->bus;
    if (!bus_is_connected(bus))
        return -ENOTCONN;

    size_t size = strlen(member->worker.unit) + 1;
    Restart *restart = calloc(1, sizeof(Restart) + size);
    if (!restart)
        return -ENOMEM;
    restart->fleet = fleet;
    memcpy(restart->name, member->worker.unit, size);
    LIST_PREPEND(fleet->restarts, restart);

    bus_call_first(bus, &restart->call, request_restart, on_queued);
    return 0;
}

static void restart_end(Restart *restart, const char *result)
{
    const UnitMember *unit = fleet_find(restart->fleet, restart->name);
    bool untouched = unit && !unit->stopping && unit->member.worker.recycle.phase != PHASE_RUNNING;
    bool canceled = streq(result, "canceled");

    /* A canceled job is no failure if the unit is stopping anyway: the job that replaced it decides. */
    if (!streq(result, "done") && (!canceled || untouched)) {
        Text why = TEXT_FIXED(512);
        text_addf(&why, "its job ended with the result '%s'; see 'journalctl -u %s'", result, restart->name);
        restart_fail(restart, why.data);
    }
    restart_free(restart);
}

void fleet_on_job_removed(BusUser *user, const char *job, const char *name, const char *result)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, bus_user);
    LIST_FOREACH(restart, fleet->restarts)
        if (restart->job && streq(restart->job, job))
            restart_end(restart, result);

    /* A successful job that leaves the unit inactive was a stop, or a try-restart of a stopped unit. */
    if (streq(result, "done") && fleet_owns(fleet, name) && !fleet_is_up(fleet, name))
        unit_note_stopped(fleet, name);
}
