/* Recycles a unit by restarting it. That is one systemd job, so it completes even if memgov is killed. */
#include "sources/units/fleet.h"

struct Restart {
    Restart *next, *prev;
    Fleet *fleet;
    sd_bus_slot *call;
    char *job; /* the job's D-Bus object path, once systemd has replied */
    char name[];
};

static void restart_free(Restart *restart)
{
    LIST_REMOVE(restart->fleet->restarts, restart);
    sd_bus_slot_unref(restart->call);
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

static int on_queued(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    Restart *restart = userdata;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    const char *job;
    restart->call = sd_bus_slot_unref(restart->call);

    if (sd_bus_error_has_name(refusal, SYSTEMD_NAME ".TransactionIsDestructive") &&
        !fleet_is_up(restart->fleet, restart->name))
        unit_note_stopped(restart->fleet, restart->name);
    else if (refusal)
        restart_fail(restart, refusal->message ? refusal->message : refusal->name);
    else if (sd_bus_message_read(reply, "o", &job) > 0)
        restart->job = strdup(job);

    if (!restart->job)
        restart_free(restart);
    return 0;
}

/* TryRestartUnit leaves a stopped unit stopped, and the job mode "fail" does not replace a queued stop. */
int unit_restart(Member *member)
{
    Fleet *fleet = fleet_of(member->workload);
    sd_bus *connection = member->workload->engine->bus.connection;
    if (!connection)
        return -ENOTCONN;

    size_t size = strlen(member->worker.unit) + 1;
    Restart *restart = calloc(1, sizeof(Restart) + size);
    if (!restart)
        return -ENOMEM;
    restart->fleet = fleet;
    memcpy(restart->name, member->worker.unit, size);
    LIST_PREPEND(fleet->restarts, restart);

    int r = sd_bus_call_method_async(connection, &restart->call, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                     "TryRestartUnit", on_queued, restart, "ss", restart->name, "fail");
    if (r < 0)
        restart_free(restart);
    return MIN(r, 0);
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

int fleet_on_job_removed(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error)
{
    Fleet *fleet = userdata;
    const char *job, *name, *result;
    if (sd_bus_message_read(message, "uoss", NULL, &job, &name, &result) < 0)
        return 0;

    LIST_FOREACH(restart, fleet->restarts)
        if (restart->job && streq(restart->job, job))
            restart_end(restart, result);

    /* A successful job that leaves the unit inactive was a stop, or a try-restart of a stopped unit. */
    if (streq(result, "done") && fleet_owns(fleet, name) && !fleet_is_up(fleet, name))
        unit_note_stopped(fleet, name);
    return 0;
}
