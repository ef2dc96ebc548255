/* Counts each service's starts, whoever asked for them, and tells the core which units cannot be restarted.
 */
#include "linux/file.h"
#include "linux/systemd/start-limit.h"
#include "sources/units/fleet.h"

/* What systemd tells of a unit's last run. */
typedef struct LastRun {
    uint64_t invocation, started_usec, left_usec, ended_usec;
} LastRun;

/* Outlives the runs of its unit, until the unit has been down for a whole interval. */
struct Starts {
    Starts *next, *prev;
    Fleet *fleet;
    PropertyQuery *query; /* or NULL */
    LastRun run;
    StartLimit limit;
    uint64_t invocation; /* of the last start that was counted */
    uint64_t since_usec; /* when counting began; 0 once the time before that is accounted for */
    uint64_t down_usec;  /* or 0 */
    char name[];
};

static void starts_free(Starts *starts)
{
    LIST_REMOVE(starts->fleet->starts, starts);
    name_map_remove(&starts->fleet->starts_by_unit, starts->name);
    property_query_free(starts->query);
    start_limit_done(&starts->limit);
    free(starts);
}

void starts_drop(Fleet *fleet)
{
    LIST_FOREACH(starts, fleet->starts)
        starts_free(starts);
    map_done(&fleet->starts_by_unit.map);
}

void starts_prune(Fleet *fleet)
{
    uint64_t now = fleet->workload->governor.sample.now_usec;
    LIST_FOREACH(starts, fleet->starts)
        if (starts->down_usec > 0 && now > more_by(starts->down_usec, starts->limit.interval_usec))
            starts_free(starts);
}

uint64_t starts_spare_usec(const Fleet *fleet, const char *name)
{
    const Starts *starts = name_map_get(&fleet->starts_by_unit, name);
    return starts ? start_limit_spare_usec(&starts->limit) : 0;
}

static void starts_update(Starts *starts, uint64_t invocation, uint64_t usec)
{
    if (invocation != 0 && invocation != starts->invocation) {
        starts->invocation = invocation;
        start_limit_count(&starts->limit, usec);
    }

    UnitMember *unit = fleet_find(starts->fleet, starts->name);
    if (unit) {
        unit->spare_start_usec = start_limit_spare_usec(&starts->limit);
        worker_activate(&starts->fleet->workload->governor, &unit->member.worker);
    }
}

static void on_limit(void *userdata, int error)
{
    Starts *starts = userdata;
    LastRun run = starts->run;
    starts->run = (LastRun){ 0 };
    starts->query = property_query_free(starts->query);
    if (error < 0) {
        fleet_retry(starts->fleet, error, starts->name);
        return;
    }

    /* Of the runs before counting began, systemd tells only when the last one ended. */
    if (starts->since_usec > 0)
        starts->limit.uncounted_usec = MIN(MAX(run.left_usec, run.ended_usec), starts->since_usec);
    starts->since_usec = 0;
    starts_update(starts, run.invocation, run.started_usec);
}

/* Any recycle of a service costs a start: after a signal or a command, Restart= brings it back. */
static Starts *starts_get(Fleet *fleet, const char *name)
{
    Starts *starts = name_map_get(&fleet->starts_by_unit, name);
    if (starts || !unit_is_service(name) || fleet->workload->policy->recycle.method == RECYCLE_NONE)
        return starts;

    size_t size = strlen(name) + 1;
    starts = calloc(1, sizeof(Starts) + size);
    if (!starts || name_map_put(&fleet->starts_by_unit, memcpy(starts->name, name, size), starts) < 0) {
        free(starts);
        fleet_retry(fleet, -ENOMEM, name);
        return NULL;
    }
    starts->fleet = fleet;
    starts->limit = START_LIMIT_DEFAULT;
    starts->since_usec = now_usec();
    LIST_PREPEND(fleet->starts, starts);
    return starts;
}

void starts_query(Fleet *fleet, const char *name)
{
    Starts *starts = starts_get(fleet, name);
    if (!starts || starts->query)
        return;

    /* InvocationID is last, so that no signal of a later start comes before the query ends. */
    const BusProperty properties[] = {
        { "StartLimitBurst", 'u', &starts->limit.burst },
        { "StartLimitIntervalUSec", 't', &starts->limit.interval_usec },
        { "ActiveExitTimestampMonotonic", 't', &starts->run.left_usec },
        { "InactiveEnterTimestampMonotonic", 't', &starts->run.ended_usec },
        { "ActiveEnterTimestampMonotonic", 't', &starts->run.started_usec },
        { "InvocationID", 'a', &starts->run.invocation },
    };
    /* Once the runs are known, signals tell of the later ones, and only the limit can have changed. */
    size_t n = starts->since_usec > 0 ? ELEMENTSOF(properties) : 2;
    starts->query =
        property_query_new(&fleet->workload->engine->bus, starts->name, properties, n, on_limit, starts);
    if (!starts->query)
        fleet_retry(fleet, -ENOMEM, name);
}

bool starts_is_querying(const Fleet *fleet, const char *name)
{
    const Starts *starts = name_map_get(&fleet->starts_by_unit, name);
    return starts && starts->query;
}

void starts_note_change(Fleet *fleet, const UnitChange *change)
{
    bool is_down = streq(change->state, "inactive") || streq(change->state, "failed");
    Starts *starts =
        is_down ? name_map_get(&fleet->starts_by_unit, change->unit) : starts_get(fleet, change->unit);
    if (!starts)
        return;

    starts->down_usec = is_down ? now_usec() : 0;
    /* A unit that was down may have been loaded anew, with another limit. A restart keeps it loaded. */
    bool is_known = starts->since_usec == 0 && fleet_restarts(fleet, change->unit);
    if (!is_down && change->invocation != starts->invocation && !is_known)
        starts_query(fleet, change->unit);
    starts_update(starts, change->invocation, now_usec());
}

Reason unit_blocked(const UnitMember *unit)
{
    const Workload *workload = unit->member.workload;
    RecycleMethod method = workload->policy->recycle.method;
    if (method == RECYCLE_NONE || !worker_is_governable(&unit->member.worker))
        return REASON_NONE;
    if (unit_is_container(unit))
        return container_blocked(unit, method);
    if (method == RECYCLE_RESTART && !unit_is_service(unit->name))
        return REASON_NOT_RESTARTABLE;
    return workload->governor.sample.now_usec <= unit->spare_start_usec ? REASON_START_LIMIT : REASON_NONE;
}

void blocked_units_audit(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    const UnitMember *scope = NULL, *spent = NULL, *removable = NULL;
    WORKER_FOREACH(worker, &workload->governor) {
        const UnitMember *unit = unit_of(worker);
        if (worker->sample.blocked == REASON_AUTO_REMOVE)
            removable = unit;
        else if (worker->sample.blocked == REASON_NOT_RESTARTABLE && !unit_is_container(unit))
            scope = unit;
        else if (worker->sample.blocked == REASON_START_LIMIT && unit->spare_start_usec == NEVER)
            spent = unit;
    }

    Problem problem = { .reason = REASON_NO_EFFECT, .key = "recycle.method" };
    if (scope) {
        problem.fix = "match only services, or use 'signal' or 'command'";
        workload_raise(workload, &problem, "%s is a scope, which systemd cannot restart", scope->name);
    } else if (removable) {
        problem.fix = "start it without --rm, or from a service, or use 'command'";
        workload_raise(workload, &problem,
                       "container %s is never recycled, since it is removed once it stops",
                       removable->member.worker.container);
    } else if (spent) {
        problem.fix = "give it a StartLimitBurst= of 2 or more, and a finite StartLimitIntervalSec=";
        workload_raise(workload, &problem, "%s is never recycled, since that could spend its last start",
                       spent->name);
    } else {
        workload_clear(workload, problem.reason, problem.key);
    }
}
