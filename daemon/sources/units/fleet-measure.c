/* Measures the memory of a fleet's units and containers, cheaply enough for thousands of them. */
#include "base/strv.h"
#include "sources/units/fleet.h"

/* The interval for measuring all units grows with their number, so that the CPU share stays constant. */
#define MEASURE_ALL_MIN_USEC SECONDS(1)
#define MEASURE_ALL_MAX_USEC SECONDS(30)
#define MEASURE_ALL_USEC_PER_UNIT MSEC(8)

/* A unit that is about to cross a limit is measured this many times per interval. */
#define NEAR_LIMIT_READS 4
/* One that the core watches, at most this many. */
#define WATCHED_READS_MAX 32

/*
 * At a limit, anonymous memory displaces cache, so memory.stat changes while memory.current does not. It is
 * then read after this long; and where the kernel has reported no limit being met, after this many intervals.
 */
#define STAT_AGE_USEC MINUTES(1)
#define STAT_AGE_INTERVALS 60

/* In a large fleet, a change in a unit's charge of up to this, and of this part of its room, may pass unread.
 */
#define SLIGHT_MAX MIB(1)
#define SLIGHT_SHARE PERCENT(10)

#define SUBGROUP_DEPTH_MAX 8

/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
static int subtree_pids(const char *path, unsigned depth, Pids *pids)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = cgroup_pids(path, pids);
    if (r >= 0 && depth > 0)
        r = cgroup_children(path, &names);
    STRV_FOREACH(name, names)
        r = r < 0 ? r : subtree_pids(cgroup_child(path, *name).text, depth - 1, pids);
    return r == -ENOENT || r == -ENODEV ? 0 : r;
}

int group_pids(const CgroupStat *group, Pids *pids)
{
    return subtree_pids(group->path, SUBGROUP_DEPTH_MAX, pids);
}

int unit_pids(const UnitMember *unit, Pids *pids)
{
    return group_pids(unit->member.group, pids);
}

uint64_t unit_oom_kills(const UnitMember *unit)
{
    char text[256];
    return cgroup_read(unit->member.group->path, "memory.events", text, sizeof(text)) > 0
               ? keyed_get(text, "oom_kill")
               : 0;
}

bool unit_check_oom(UnitMember *unit, bool fatal)
{
    uint64_t n_kills = unit_oom_kills(unit);
    if (n_kills <= unit->n_oom_kills && (!fatal || unit->oom_logged))
        return false;

    Worker *worker = &unit->member.worker;
    unit->n_oom_kills = MAX(n_kills, unit->n_oom_kills + 1);
    unit->oom_logged = true;

    /* A unit that was seen only as it started has no size worth reporting. */
    uint64_t weight = recent_peak(&unit->peak);
    Decision decision = { ACTION_OOM,  REASON_KERNEL_KILL, worker,
                          worker->pid, worker->name,       .bytes = weight >= MIB(1) ? weight : 0 };
    workload_report(unit->member.workload, &decision, NULL);
    return true;
}

/* The cgroup of the container that it wraps, unless that is counted in its own anyway; or NULL. */
static CgroupStat *unit_outer_group(const UnitMember *unit)
{
    return unit->container && unit->container->slice ? &unit->container->group : NULL;
}

/* crun sets the limit on a subgroup. */
static uint64_t container_ceiling(const char *cgroup)
{
    uint64_t own = cgroup_limit(cgroup, "memory.max");
    uint64_t inner = cgroup_limit(cgroup_child(cgroup, "container").text, "memory.max");
    return MIN(own, inner);
}

/* Returns whether the charge of the container that it wraps has changed. */
static bool wrapped_read_current(UnitMember *unit)
{
    int r = unit->member.group == &unit->group ? 0 : cgroup_stat_read_current(&unit->container->group);
    if (r == -ENODEV)
        unit_unwrap(unit);
    return r > 0;
}

static bool stat_is_old(const UnitMember *unit, const Sample *sample)
{
    bool may_be_limited =
        unit->container || !unit->slice->events || unit->slice->limited_usec >= unit->stat_usec;
    return sample->now_usec >=
           unit->stat_usec + (may_be_limited ? STAT_AGE_USEC : STAT_AGE_INTERVALS * sample->poll_usec);
}

static bool change_is_slight(const UnitMember *unit, const Governor *governor)
{
    const Worker *worker = &unit->member.worker;
    uint64_t limit = MIN(recycle_high(governor, worker), worker_max(governor, worker));
    return governor->sample.poll_usec > MEASURE_ALL_MIN_USEC && governor->shortage == SHORTAGE_NONE &&
           !unit->container && unit->stat_usec > 0 &&
           distance(unit->group.charged, unit->stat_charged) <=
               MIN(share_of(less_by(limit, worker->sample.weight), SLIGHT_SHARE), SLIGHT_MAX);
}

/*
 * memory.stat costs many times what memory.current does, so a slight change must last until the next read. It
 * also lags by up to 2 s, so it is read once more after the charge stops changing.
 */
static int unit_read(UnitMember *unit, const Governor *governor, bool force_stat)
{
    const Sample *sample = &governor->sample;
    int moved = cgroup_stat_read_current(&unit->group);
    if (moved < 0)
        return moved;
    moved |= wrapped_read_current(unit);

    bool differed = unit->differs;
    unit->differs = unit->group.charged != unit->stat_charged;
    bool has_changed = (differed && unit->differs) || (moved && !change_is_slight(unit, governor));
    if (!has_changed && !unit->moved && !force_stat && !stat_is_old(unit, sample))
        return 0;

    unit->moved = moved;
    unit->differs = false;
    unit->stat_charged = unit->group.charged;
    unit->stat_usec = sample->now_usec;
    if (unit->member.group != &unit->group)
        cgroup_stat_read(&unit->container->group);
    if (unit_is_container(unit) || unit->member.group != &unit->group)
        unit->container->limit = container_ceiling(unit->member.group->path);
    return cgroup_stat_read(&unit->group);
}

static void unit_count_processes(const UnitMember *unit, WorkerSample *sample)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    sample->uncounted = false;
    sample->n_processes = unit_pids(unit, &pids) == 0 ? (unsigned)pids.n : UINT_MAX;
}

/* An engine tells how a container ended only after cleaning up, which takes seconds on a busy host. */
static uint64_t unit_linger_usec(const UnitMember *unit)
{
    bool awaits_engine = unit_is_container(unit) && unit->container->engine->fault == 0;
    return awaits_engine ? ENGINE_TIMEOUT_USEC : MEASURE_ALL_MIN_USEC;
}

static void sample_add(WorkerSample *sample, const CgroupStat *group)
{
    sample->weight += cgroup_stat_weight(group);
    sample->resident += cgroup_stat_resident(group);
    sample->shared += group->stat.shared;
    sample->charged += group->charged;
}

static void unit_measure(UnitMember *unit, const Governor *governor)
{
    Worker *worker = &unit->member.worker;
    WorkerSample *sample = &worker->sample;
    bool is_asked = worker->recycle.deferral == REASON_ASKING || worker->recycle.deferral == REASON_BUSY;
    bool is_full = sample->charged >= share_of(worker_max(governor, worker), THRESHOLD_ACTION) ||
                   (unit->slice->max != UNLIMITED &&
                    unit->slice->group.charged >= share_of(unit->slice->max, THRESHOLD_KILL));

    /* MADV_FREE changes no charge, and may have brought it back below its limit. */
    int r = unit_read(unit, governor, is_full || worker->recycle.above_usec > 0);
    /* The cgroup vanishes before systemd reports why. Keep the unit a moment, in case it was an OOM kill. */
    if (r == -ENODEV && unit->stopping && governor->sample.now_usec > sample->usec + unit_linger_usec(unit))
        unit_retire(unit);
    else if (r == -ENODEV)
        unit->stopping = worker->is_protected = true;
    if (r < 0)
        return;

    sample->usec = governor->sample.now_usec;
    sample->weight = sample->resident = sample->shared = sample->charged = 0;
    sample_add(sample, &unit->group);
    if (unit_outer_group(unit))
        sample_add(sample, unit_outer_group(unit));
    /* A wrapping service's own memory does not count towards the container's limit. */
    if (unit->container)
        sample->ceiling =
            more_by(unit->container->limit, less_by(sample->weight, cgroup_stat_weight(unit->member.group)));
    recent_peak_add(&unit->peak, sample->usec, sample->weight);
    unit_look_for_container(unit, sample->usec);
    if (worker->want.cpu)
        sample->cpu_usec = cgroup_stat_cpu_usec(unit->member.group);
    if (!worker->want.cpu || !worker->want.watch)
        cgroup_stat_cpu_done(unit->member.group);
    if (sample->n_processes == 0 || (is_asked && (governor->policy->recycle.busy & BUSY_CHILDREN)))
        unit_count_processes(unit, sample);
}

/* Whether the worker may cross workers.high or come close to workers.max before all are measured again. */
static bool worker_nears_limit(const Governor *governor, const Worker *worker)
{
    uint64_t weight = worker->sample.weight, high = recycle_high(governor, worker);
    uint64_t threshold = share_of(worker_max(governor, worker), THRESHOLD_ACTION);
    threshold = weight <= high ? MIN(high, threshold) : threshold;
    return weight < threshold && trend_gain(&worker->trend, governor->sample.poll_usec) >= threshold - weight;
}

static void totals_add(UnitTotals *totals, const CgroupStat *group)
{
    uint64_t used = cgroup_stat_used(group);
    totals->used += used;
    totals->shared += group->stat.shared;
    totals->cache += less_by(group->charged, used);
    totals->refaults += group->stat.refaults;
}

/* Brings the unit's part of the fleet's totals up to date. */
static void unit_count(Fleet *fleet, UnitMember *unit)
{
    const WorkerSample *sample = &unit->member.worker.sample;
    UnitTotals now = { 0 }, *before = &unit->counted, *totals = &fleet->totals;
    if (!sample->gone) {
        now.weight = sample->weight;
        totals_add(&now, &unit->group);
        if (unit_outer_group(unit))
            totals_add(&now, unit_outer_group(unit));
    }

    totals->used += now.used - before->used;
    totals->weight += now.weight - before->weight;
    totals->shared += now.shared - before->shared;
    totals->cache += now.cache - before->cache;
    totals->refaults += now.refaults - before->refaults;
    *before = now;
}

static bool unit_is_due(const UnitMember *unit, const Governor *governor)
{
    const Worker *worker = &unit->member.worker;
    uint64_t poll_usec = governor->sample.poll_usec,
             age_usec = governor->sample.now_usec - worker->sample.usec;

    /* The answer of a hook brings a step right after the one that asked. A busy check needs a new sample. */
    if (worker->want.watch)
        return age_usec >= poll_usec / WATCHED_READS_MAX || !governor->sample.partial || worker->want.cpu ||
               (governor->policy->recycle.busy & BUSY_CHILDREN);
    /* Reading those that are nearly due lets one step serve many. */
    return unit->nears_limit && age_usec >= share_of(poll_usec / NEAR_LIMIT_READS, PERCENT(75));
}

static void unit_observe(Fleet *fleet, UnitMember *unit, bool measure)
{
    Workload *workload = fleet->workload;
    const Sample *sample = &workload->governor.sample;
    Worker *worker = &unit->member.worker;

    worker->sample.uncounted = true;
    if (!worker->sample.gone && (measure || unit_is_due(unit, &workload->governor)))
        unit_measure(unit, &workload->governor);
    unit_count(fleet, unit);
    worker->sample.blocked = unit_blocked(unit);
    worker->sample.killed_by_restart =
        unit_is_container(unit) && workload->policy->recycle.method == RECYCLE_RESTART;
    if (worker->sample.gone)
        return;

    if (worker->sample.usec == sample->now_usec)
        unit->nears_limit = worker_nears_limit(&workload->governor, worker);
    uint64_t near_usec = sample->poll_usec / NEAR_LIMIT_READS;
    if (unit->nears_limit)
        workload_wake_by(workload, MAX(worker->sample.usec + near_usec, sample->now_usec + near_usec / 4));
}

static void units_observe_all(Fleet *fleet, bool measure)
{
    LIST_FOREACH(slice, fleet->slices)
        slice->units_used = 0;
    WORKER_FOREACH(worker, &fleet->workload->governor) {
        UnitMember *unit = unit_of(worker);
        unit_observe(fleet, unit, measure);
        if (worker->sample.gone)
            continue;
        unit->slice->units_used += cgroup_stat_used(&unit->group);
        if (unit_outer_group(unit))
            unit->container->slice->units_used += cgroup_stat_used(unit_outer_group(unit));
    }
    blocked_units_audit(fleet);
}

void fleet_observe(Workload *workload, bool measure_all)
{
    Fleet *fleet = fleet_of(workload);
    Governor *governor = &workload->governor;
    Sample *sample = &governor->sample;
    if (workload->policy->match.containers)
        claims_step(fleet);
    measure_all |= fleet->wants_measure_all;
    fleet->wants_measure_all = false;

    sample->poll_usec =
        CLAMP(MEASURE_ALL_USEC_PER_UNIT * governor->n_workers, MEASURE_ALL_MIN_USEC, MEASURE_ALL_MAX_USEC);
    /* Whether an engine lets a container be restarted can change at any step. */
    sample->partial = !measure_all && governor->active.was_calm && !workload->policy->match.containers;
    if (sample->partial)
        WORKERS_EACH(worker, governor->active.workers, governor->active.n)
            unit_observe(fleet, unit_of(worker), false);
    else
        units_observe_all(fleet, measure_all);
    if (measure_all) {
        slices_measure(fleet);
        starts_prune(fleet);
    }

    sample->used = fleet->totals.used;
    sample->weight = fleet->totals.weight;
    sample->shared = fleet->totals.shared;
    sample->cache = fleet->totals.cache;
    sample->refaults = fleet->totals.refaults;
    sample->stall_usec = 0;
    LIST_FOREACH(slice, fleet->slices) {
        sample->used += slice->other_used;
        sample->stall_usec += psi_read_usec(&slice->psi);
    }
    sample->budget = workload_budget(workload);
    if (governor->n_workers == 0)
        sample->poll_usec = MEASURE_ALL_MAX_USEC;
}
