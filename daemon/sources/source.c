#include "sources/source.h"

#include "base/strv.h"
#include "engine/dismantle.h"
#include "engine/state-file.h"
#include "linux/log.h"
#include "sources/adopt/adopt.h"
#include "sources/pool/by-pid-file.h"
#include "sources/pool/pool.h"
#include "sources/units/fleet.h"

int source_attach(Workload *workload)
{
    if (policy_matches_fleet(workload->policy))
        return fleet_attach(workload);
    if (workload->policy->match.pid_file)
        return pid_file_pool_attach(workload);
    return workload->policy->match.pool ? pool_attach(workload) : adopt_attach(workload);
}

static bool same_string(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

static bool same_strings(char *const *a, char *const *b)
{
    for (; a && b && *a && *b; a++, b++)
        if (!streq(*a, *b))
            return false;
    return strv_length(a) == strv_length(b);
}

bool source_can_continue(const Policy *a, const Policy *b)
{
    return policy_observes(a) == policy_observes(b) && same_string(a->match.pool, b->match.pool) &&
           same_string(a->match.pid_file, b->match.pid_file) &&
           same_strings(a->match.units, b->match.units) &&
           same_strings(a->match.containers, b->match.containers) &&
           same_string(a->match.command, b->match.command) && same_string(a->match.user, b->match.user) &&
           same_string(a->workers.command, b->workers.command) &&
           same_strings(a->workers.launchers, b->workers.launchers);
}

/* Removes the cgroups of a policy that was deleted or changed while no daemon ran. */
static void leftover_visit(const char *name, const char *top, void *userdata)
{
    const Workload *workload = engine_find(userdata, name);
    if (!workload || governor_observes(&workload->governor) || !workload->source->owns_cgroup ||
        !workload->source->owns_cgroup(workload, top)) {
        dismantle_start(userdata, top);
        mark_remove(name);
    }
}

void sources_reloaded(Engine *engine)
{
    LIST_FOREACH(workload, engine->workloads)
        if (workload->source->reloaded)
            workload->source->reloaded(workload);
    marks_visit(leftover_visit, engine);
    fleets_sweep(engine);
}

static void on_refused(void *owner, const char *unit, const char *why)
{
    if (owner)
        workload_warn_ratelimited(owner, REASON_FAILED, 0, "cannot set MemoryLow= of %s: %s", unit, why);
    else
        log_error("cannot restore MemoryLow= of %s: %s", unit, why);
}

static Overrides *protections_of(Engine *engine)
{
    return overrides_of(&engine->bus, UNIT_MEMORY_LOW, on_refused);
}

void sources_protect_unit(Workload *workload, const char *unit, uint64_t bytes)
{
    Overrides *overrides = protections_of(workload->engine);
    if (!overrides || overrides_want(overrides, workload, unit, "", bytes) < 0)
        on_refused(workload, unit, strerror(ENOMEM));
}

void sources_unprotect_unit(Workload *workload, const char *unit)
{
    Overrides *overrides = protections_of(workload->engine);
    if (overrides)
        overrides_undo(overrides, workload, unit);
}

void sources_unprotect_leftovers(Engine *engine)
{
    Overrides *overrides = limit_marks_exist(UNIT_MEMORY_LOW) ? protections_of(engine) : NULL;
    if (overrides)
        overrides_undo_all(overrides, NULL);
}

int sources_release_units(UnitLimit limit)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(bus_done) Bus bus = { 0 };
    int r = sd_event_new(&event);
    if (r >= 0)
        r = bus_init(&bus, event);
    if (r >= 0)
        r = bus_connect(&bus);
    if (r < 0)
        return log_errno(r, "cannot reach systemd");

    Overrides *overrides =
        overrides_of(&bus, limit, limit == UNIT_MEMORY_LOW ? on_refused : fleet_on_refused);
    if (!overrides || overrides_finish(overrides) > 0)
        return log_errno(overrides ? -EIO : -ENOMEM, "some units keep memgov's %s",
                         limit == UNIT_MEMORY_LOW ? "MemoryLow=" : "MemoryMax=");
    return 0;
}
