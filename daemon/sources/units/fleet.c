/* The Source table of a fleet: adds and removes its units, limits them and signals them. */
#include "sources/units/fleet.h"

#include "base/strv.h"
#include "engine/state-file.h"
#include "linux/file.h"
#include "linux/log.h"
#include "sources/match.h"

/* The cost of a step grows with the number of units, so the delay between steps does too. */
#define PACE_USEC_PER_UNIT 500
#define PACE_MAX_USEC SECONDS(1)

static bool workload_takes_unit(const Workload *workload, const char *name)
{
    return match_takes_unit(workload->policy, name) || strv_contains(workload->named_units, name);
}

bool fleet_owns(const Fleet *fleet, const char *name)
{
    const Policy *policy = fleet->workload->policy;
    if (!unit_holds_processes(name) || !workload_takes_unit(fleet->workload, name) ||
        streq(name, fleet->own_unit))
        return false;

    LIST_FOREACH(other, fleet->workload->engine->workloads)
        if (strcmp(other->policy->name, policy->name) < 0 && workload_takes_unit(other, name))
            return false;
    return true;
}

/* The delay after a step before one that is not urgent. A memory shortage shortens it. */
static uint64_t fleet_pace_usec(const Fleet *fleet)
{
    const Governor *governor = &fleet->workload->governor;
    uint64_t usec = MIN(PACE_USEC_PER_UNIT * (uint64_t)governor->n_workers, PACE_MAX_USEC);
    return governor->shortage == SHORTAGE_NONE ? usec : usec / 8;
}

static uint64_t fleet_pace(const Fleet *fleet)
{
    return fleet->workload->governor.sample.now_usec + fleet_pace_usec(fleet);
}

void fleet_wake(Fleet *fleet)
{
    workload_wake_by(fleet->workload, MAX(fleet_pace(fleet), fleet->workload->earliest_usec));
}

void unit_set_main(UnitMember *unit, pid_t pid)
{
    ProcStat stat;
    if (pid <= 0 || pid == unit->member.worker.pid || proc_stat_read(pid, &stat) < 0)
        return;

    unit->member.worker.pid = pid;
    unit->member.worker.born_usec = less_by(now_usec(), proc_age_usec(stat.start_ticks));
    unit->start_ticks = stat.start_ticks;
    unit->bare_weight = 0;
}

static void unit_free(Member *member)
{
    UnitMember *unit = unit_of(&member->worker);
    if (unit->slice)
        unit->slice->n_units--;
    if (unit->container)
        unit_unwrap(unit);
    cgroup_stat_close(&unit->group);
    free(unit->container);
    free(unit);
}

/* A scope has no main process, so the log names its first process instead. */
static int unit_find_main(UnitMember *unit, pid_t main_pid)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    unit->has_main = main_pid > 0;
    if (main_pid == 0 && unit_pids(unit, &pids) == 0 && pids.n > 0)
        main_pid = pids.items[0];
    unit_set_main(unit, main_pid);
    return unit->member.worker.pid > 0 ? 0 : -ESRCH;
}

static void unit_protect(UnitMember *unit, const Policy *policy)
{
    Worker *worker = &unit->member.worker;
    worker->is_protected = unit->stopping || worker_is_named_in(worker, policy->workers.protect);
}

int unit_set_container(UnitMember *unit, ContainerEngine *engine, const ContainerState *state)
{
    if (!unit->container && !(unit->container = malloc(sizeof(UnitContainer))))
        return -ENOMEM;

    *unit->container =
        (UnitContainer){ .state = *state, .engine = engine, .limit = UNLIMITED, .group = CGROUP_STAT_CLOSED };
    unit->member.worker.container = unit->container->state.name;
    unit_protect(unit, unit->member.workload->policy);
    return 0;
}

static UnitMember *unit_new(Fleet *fleet, const char *name, const char *shown_name)
{
    size_t size = strlen(name) + 1;
    UnitMember *unit = calloc(1, sizeof(UnitMember) + size);
    if (!unit)
        return NULL;

    Worker *worker = &unit->member.worker;
    memcpy(unit->name, name, size);
    worker->identity = hash_string(name);
    string_copy(worker->name, sizeof(worker->name), shown_name);
    unit->member.workload = fleet->workload;
    unit->member.group = &unit->group;
    unit->group = CGROUP_STAT_CLOSED;
    unit->max = UNLIMITED;
    unit->listed = true;
    return unit;
}

/* Frees the unit on failure. */
static int unit_enter(Fleet *fleet, UnitMember *unit, const char *cgroup, pid_t main_pid)
{
    int r = cgroup_stat_open(&unit->group, cgroup);
    if (r >= 0)
        r = unit_find_main(unit, main_pid);
    if (r >= 0)
        r = slice_join(fleet, cgroup, &unit->slice);
    if (r >= 0)
        r = name_map_put(&fleet->units, unit->name, unit);
    if (r >= 0)
        r = workload_add_member(fleet->workload, &unit->member);
    if (r < 0) {
        name_map_remove(&fleet->units, unit->name);
        unit_free(&unit->member);
        return r;
    }

    unit->n_oom_kills = unit->slice->n_oom_kills > 0 ? unit_oom_kills(unit) : 0;
    fleet_wake(fleet);
    return 0;
}

int unit_add(Fleet *fleet, const char *name, const char *cgroup, pid_t main_pid)
{
    UnitMember *unit = unit_new(fleet, name, name);
    if (!unit)
        return -ENOMEM;

    unit->member.worker.unit = unit->name;
    unit->spare_start_usec = starts_spare_usec(fleet, name);
    unit_protect(unit, fleet->workload->policy);
    return unit_enter(fleet, unit, cgroup, main_pid);
}

int unit_add_container(Fleet *fleet, const char *name, const Container *container)
{
    UnitMember *unit = unit_new(fleet, name, container->state.name);
    if (!unit || unit_set_container(unit, container->engine, &container->state) < 0) {
        free(unit);
        return -ENOMEM;
    }
    return unit_enter(fleet, unit, container->cgroup, container->state.pid);
}

void unit_retire(UnitMember *unit)
{
    Fleet *fleet = fleet_of(unit->member.workload);
    name_map_remove(&fleet->units, unit->name);
    unit->member.worker.sample.gone = true;
    worker_activate(&fleet->workload->governor, &unit->member.worker);
    fleet_wake(fleet);
}

static bool unit_nears_max(const UnitMember *unit, const Governor *governor)
{
    const Worker *worker = &unit->member.worker;
    uint64_t soon = worker->sample.weight + trend_gain(&worker->trend, SECONDS(5));
    return worker->sample.weight > recycle_high_nominal(governor, worker) ||
           soon >= share_of(worker->want.max, PERCENT(75));
}

/* An existing override is kept when memgov restarts the unit, which saves two calls to systemd. */
static void unit_limit(Fleet *fleet, UnitMember *unit)
{
    uint64_t max = unit_escapes_limit(unit) ? UNLIMITED : unit->member.worker.want.max;
    if (max == unit->max || unit->stopping || unit->member.worker.sample.gone ||
        fleet_defers_limit(fleet, unit->max, max))
        return;

    if (max == UNLIMITED) {
        overrides_undo(fleet->overrides, fleet, unit->name);
        unit->max = max;
    } else if ((unit_nears_max(unit, &fleet->workload->governor) ||
                overrides_have(fleet->overrides, unit->name)) &&
               overrides_want(fleet->overrides, fleet, unit->name, unit->group.path, max) == 0) {
        unit->max = max;
    }
}

static void fleet_settle(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    size_t n = fleet->units.map.n;
    Text text = TEXT_FIXED(64);
    text_addf(&text, "%zu %s%s", n, workload->policy->match.containers ? "container" : "unit",
              n == 1 ? "" : "s");
    workload_report(workload, &(Decision){ ACTION_START, REASON_ADOPTED, .detail = text.data }, NULL);

    fleet->settled = true;
    fleets_sweep(workload->engine);
}

static bool fleet_is_listed(const Fleet *fleet)
{
    if (fleet->workload->policy->match.containers && !claims_settled(fleet))
        return false;
    return (fleet->listed || !fleet->overrides) && !bus_call_is_open(&fleet->listing) &&
           fleet->queries.map.n == 0;
}

static void fleet_reconcile(Workload *workload)
{
    Fleet *fleet = fleet_of(workload);
    bool counts = workload->policy->recycle.busy & BUSY_CHILDREN;

    ACTIVE_WORKER_FOREACH(worker, &workload->governor) {
        unit_limit(fleet, unit_of(worker));
        /* The next step must measure it again, or know that its count of processes is stale. */
        if (unit_of(worker)->nears_limit || !worker->sample.uncounted)
            worker_activate(&workload->governor, worker);
        if (counts && worker->sample.uncounted && worker->recycle.deferral == REASON_ASKING &&
            worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING)
            workload_wake(workload);
    }
    slices_limit(fleet);
    if (!workload->governor.sample.partial) {
        wrappers_audit(fleet);
        container_limits_audit(fleet);
    }
    workload->governor.want.step_usec = MAX(workload->governor.want.step_usec, fleet_pace(fleet));
    fleet->bus_user.signal_delay_usec = fleet_pace_usec(fleet);
    if (!fleet->settled && fleet_is_listed(fleet))
        fleet_settle(fleet);
}

static int signal_one(pid_t pid, uint64_t start_ticks, Outcome *outcome)
{
    int r = process_signal(pid, start_ticks, -1, outcome->signal);
    if (r == 0)
        outcome_add(outcome, pid);
    return r;
}

static bool group_holds(const CgroupStat *group, pid_t pid)
{
    CgroupPath path;
    return proc_cgroup_read(pid, "", path.text, sizeof(path.text)) == 0 &&
           cgroup_is_within(path.text, group->path);
}

static int group_signal(CgroupStat *group, Outcome *outcome)
{
    /* If the open cgroup was removed, the PIDs at its path belong to the next run. */
    _cleanup_(pids_done) Pids pids = { 0 };
    int error = group_pids(group, &pids);
    if (cgroup_stat_read_current(group) == -ENODEV)
        return -ESRCH;

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        ProcStat stat;
        int r = proc_stat_read(*pid, &stat);
        if (r == 0 && group_holds(group, *pid))
            r = signal_one(*pid, stat.start_ticks, outcome);
        error = r < 0 && r != -ESRCH ? r : error;
    }
    return error;
}

static int fleet_signal(_unused_ Workload *workload, Member *member, Reach reach, Outcome *outcome)
{
    if (reach == REACH_MASTER)
        return -EOPNOTSUPP;
    UnitMember *unit = unit_of(&member->worker);
    int r = reach == REACH_TOP && unit->has_main ? signal_one(member->worker.pid, unit->start_ticks, outcome)
                                                 : -ESRCH;
    if (r != -ESRCH)
        return r;

    /* A container would outlive its client, and keep its name from the service's next run. */
    if (unit->container && unit->container->slice)
        group_signal(&unit->container->group, outcome);
    r = group_signal(&unit->group, outcome);
    return r == -ENOMEM ? signal_one(member->worker.pid, unit->start_ticks, outcome) : r;
}

static int fleet_restart(Member *member)
{
    UnitMember *unit = unit_of(&member->worker);
    return unit_is_container(unit) ? container_restart(unit) : unit_restart(member);
}

static void fleet_free(Workload *workload)
{
    Fleet *fleet = fleet_of(workload);
    if (fleet->settled)
        workload_report(
            workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = "its limits are lifted" }, NULL);

    fleet_unfollow_engines(fleet);
    fleet_unfollow(fleet);
    while (workload->governor.n_workers > 0)
        workload_remove_member(workload, member_of(workload->governor.workers[0]));
    LIST_FOREACH(slice, fleet->slices)
        slice_free(slice);
    if (fleet->overrides)
        overrides_undo_all(fleet->overrides, fleet);
    map_done(&fleet->units.map);
    free(fleet);
}

static void fleet_reloaded(Workload *workload)
{
    Fleet *fleet = fleet_of(workload);
    WORKER_FOREACH(worker, &workload->governor)
        unit_protect(unit_of(worker), workload->policy);
    LIST_FOREACH(slice, fleet->slices)
        slice->checked = false;
    fleet->wants_measure_all = fleet->containers_changed = true;
    fleet_list(fleet);
}

static int fleet_member_pids(Member *member, Pids *pids)
{
    return unit_pids(unit_of(&member->worker), pids);
}

static PressureScope fleet_pressure_scope(const Workload *workload)
{
    LIST_FOREACH(slice, fleet_of(workload)->slices)
        if (slice->psi.fd >= 0)
            return PRESSURE_OWN;
    return PRESSURE_UNKNOWN;
}

static const Source fleet_source = {
    .observe = fleet_observe,
    .reconcile = fleet_reconcile,
    .signal = fleet_signal,
    .restart = fleet_restart,
    .policy_changed = slices_take_policy,
    .reloaded = fleet_reloaded,
    .member_pids = fleet_member_pids,
    .pressure_scope = fleet_pressure_scope,
    .member_free = unit_free,
    .free = fleet_free,
};

void fleet_on_refused(void *owner, const char *unit, const char *why)
{
    Fleet *fleet = owner;
    if (fleet)
        workload_warn_ratelimited(fleet->workload, REASON_FAILED, 0, "cannot set MemoryMax= of %s: %s", unit,
                                  why);
    else
        log_error("cannot restore MemoryMax= of %s: %s", unit, why);
}

int fleet_attach(Workload *workload)
{
    Fleet *fleet = malloc(sizeof(Fleet));
    if (!fleet)
        return -ENOMEM;

    *fleet = (Fleet){ .workload = workload };
    unit_of_self(fleet->own_unit);
    workload->source = &fleet_source;
    workload->source_data = fleet;
    if (!workload->policy->match.containers)
        return fleet_follow(fleet);

    /* Containers need no systemd, until one turns out to have a service. */
    int r = 0;
    for (EngineKind kind = 0; r >= 0 && kind < N_ENGINES; kind++)
        r = fleet_follow_engine(fleet, kind);
    return r;
}

void fleets_list(Engine *engine)
{
    LIST_FOREACH(workload, engine->workloads)
        if (workload->source == &fleet_source)
            fleet_list(fleet_of(workload));
}

void fleets_sweep(Engine *engine)
{
    LIST_FOREACH(workload, engine->workloads)
        if (workload->source == &fleet_source && !fleet_of(workload)->settled)
            return;

    Overrides *overrides = limit_marks_exist(UNIT_MEMORY_MAX)
                               ? overrides_of(&engine->bus, UNIT_MEMORY_MAX, fleet_on_refused)
                               : NULL;
    if (overrides)
        overrides_undo_all(overrides, NULL);
}
