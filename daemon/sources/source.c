#include "sources/source.h"

#include "base/strv.h"
#include "engine/dismantle.h"
#include "engine/state-file.h"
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
    return a->workload.mode == b->workload.mode && same_string(a->match.pool, b->match.pool) &&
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

int sources_release_units(void)
{
    return fleets_release();
}
