/* The slices above a fleet's units: watches their OOM kills and PSI, and limits them to the budget. */
#include "base/strv.h"
#include "linux/file.h"
#include "sources/units/fleet.h"

/* How soon a limit that the operator put on a slice is noticed. */
#define CEILING_POLL_USEC SECONDS(10)

static const char *slice_name(const Slice *slice)
{
    return strrchr(slice->group.path, '/') + 1;
}

static CgroupPath parent_of(const char *path)
{
    CgroupPath parent;
    size_t length = (size_t)(strrchr(path, '/') - path);
    string_copy(parent.text, CLAMP(length + 1, 2, sizeof(parent.text)), path);
    return parent;
}

static bool slice_read_events(Slice *slice)
{
    char text[256];
    int r = watched_file_read(slice->events, text, sizeof(text));
    uint64_t before = slice->n_oom_kills;
    slice->n_oom_kills = r > 0 ? keyed_get(text, "oom_kill") : before;
    return slice->n_oom_kills != before;
}

static bool unit_is_below(const UnitMember *unit, const Slice *slice)
{
    return unit->slice == slice || (unit->container && unit->container->slice == slice);
}

static int on_events(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
                     void *userdata)
{
    Slice *slice = userdata;
    Fleet *fleet = slice->fleet;
    slice->limited_usec = now_usec();
    if (!slice_read_events(slice))
        return 0;

    bool is_placed = false;
    WORKER_FOREACH(worker, &fleet->workload->governor)
        if (unit_is_below(unit_of(worker), slice) && !worker->sample.gone)
            is_placed |= unit_check_oom(unit_of(worker), false);
    if (!is_placed)
        slice->unplaced_kill_usec = now_usec();
    fleet->wants_measure_all = true;
    fleet_wake(fleet);
    return 0;
}

/* A slice's memory.events includes the counts of its units, so one descriptor is enough. */
static int slice_watch(Slice *slice)
{
    int r = engine_watch_file(slice->fleet->workload->engine, cgroup_file(slice->group.path, "memory.events"),
                              on_events, slice, &slice->events);
    if (r < 0)
        return r;

    sd_event_source_set_ratelimit(slice->events, MSEC(100), 1);
    slice_read_events(slice);
    return 0;
}

void slice_free(Slice *slice)
{
    Fleet *fleet = slice->fleet;
    if (slice->max != UNLIMITED)
        overrides_undo(fleet->overrides, fleet, slice_name(slice));
    LIST_REMOVE(fleet->slices, slice);
    sd_event_source_disable_unref(slice->events);
    psi_close(&slice->psi);
    cgroup_stat_close(&slice->group);
    free(slice);
}

/* The root cgroup has no memory files, so it is not opened and its `path` is NULL. */
static bool slice_is_at(Slice *slice, const char *path)
{
    if (!slice->group.path)
        return streq(path, "/");
    return streq(slice->group.path, path) && cgroup_stat_read_current(&slice->group) != -ENODEV;
}

int slice_join(Fleet *fleet, const char *unit_cgroup, Slice **ret)
{
    CgroupPath path = parent_of(unit_cgroup);
    LIST_FOREACH(slice, fleet->slices) {
        if (slice_is_at(slice, path.text)) {
            slice->n_units++;
            *ret = slice;
            return 0;
        }
    }

    Slice *slice = malloc(sizeof(Slice));
    if (!slice)
        return -ENOMEM;
    *slice = (Slice){
        .fleet = fleet, .n_units = 1, .group = CGROUP_STAT_CLOSED, .psi = PSI_CLOSED, .max = UNLIMITED
    };
    LIST_PREPEND(fleet->slices, slice);

    int r = 0;
    if (!streq(path.text, "/") && (r = cgroup_stat_open(&slice->group, path.text)) >= 0)
        r = slice_watch(slice);
    if (r < 0) {
        slice_free(slice);
        return r;
    }
    fleet->wants_measure_all = true;
    *ret = slice;
    return 0;
}

static bool slice_is_exclusive(const Slice *slice)
{
    static char *const common[] = { "system.slice", "user.slice", "user-*.slice", "machine.slice", NULL };
    if (!slice->fleet->overrides || !slice->group.path || !unit_interface(slice_name(slice)) ||
        strv_match(common, slice_name(slice)))
        return false;

    _cleanup_closedir_ DIR *directory = opendir(cgroup_file(slice->group.path, "").text);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name + (entry->d_name[0] == '_');
        if (entry->d_type == DT_DIR && name[0] != '.' && !fleet_find(slice->fleet, name) &&
            !fleet_owns(slice->fleet, name))
            return false;
    }
    return directory;
}

static void on_pressure(void *userdata)
{
    Fleet *fleet = userdata;
    fleet->workload->governor.sample.stall_alarm = fleet->wants_measure_all = true;
    fleet_wake(fleet);
}

static void slice_watch_psi(Slice *slice)
{
    psi_close(&slice->psi);
    slice->psi = (Psi){ .fd = -1, .handler = on_pressure, .userdata = slice->fleet };
    if (slice->exclusive)
        workload_watch_psi(slice->fleet->workload, &slice->psi, slice->group.path);
}

/* A PSI trigger can be changed only by opening the file again. */
void slices_take_policy(Workload *workload)
{
    LIST_FOREACH(slice, fleet_of(workload)->slices)
        if (slice->psi.fd >= 0)
            slice_watch_psi(slice);
}

static void slice_check(Slice *slice)
{
    bool was_exclusive = slice->exclusive;
    slice->exclusive = slice_is_exclusive(slice);
    slice->checked = true;
    if (slice->exclusive != was_exclusive)
        slice_watch_psi(slice);
}

/* The tightest limit that somebody else set on this cgroup itself. */
static uint64_t foreign_limit(const Fleet *fleet, const char *path)
{
    uint64_t max = cgroup_limit(path, "memory.max");
    if (fleet->overrides)
        max = overrides_original(fleet->overrides, strrchr(path, '/') + 1, max);
    uint64_t high = cgroup_limit(path, "memory.high");
    return MIN(max, high);
}

static const char *slice_path(const Slice *slice)
{
    return slice->group.path ? slice->group.path : "/";
}

static const Slice *slice_first_within(const Fleet *fleet, const char *top)
{
    LIST_FOREACH(slice, fleet->slices)
        if (cgroup_is_within(slice_path(slice), top))
            return slice;
    return NULL;
}

/* What others' limits let the units below `top` use together. A limit that slices share counts once. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by the depth of the slices */
static uint64_t ceiling_within(const Fleet *fleet, const char *top)
{
    size_t length = strlen(top);
    uint64_t sum = 0;
    LIST_FOREACH(slice, fleet->slices) {
        const char *path = slice_path(slice);
        if (streq(path, top))
            return foreign_limit(fleet, top);
        if (!cgroup_is_within(path, top))
            continue;

        CgroupPath child;
        string_copy(child.text, length + 1 + strcspn(path + length + 1, "/") + 1, path);
        if (slice_first_within(fleet, child.text) == slice)
            sum = more_by(sum, ceiling_within(fleet, child.text));
    }
    uint64_t limit = foreign_limit(fleet, top);
    return MIN(sum, limit);
}

void slices_measure(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    uint64_t now = workload->governor.sample.now_usec;
    bool read_ceiling = now >= fleet->surveyed_usec + CEILING_POLL_USEC;

    LIST_FOREACH(slice, fleet->slices) {
        if (slice->n_units == 0 && !fleet->restarts && !fleet->container_restarts &&
            fleet->queries.map.n == 0) {
            slice_free(slice);
            read_ceiling = true;
            continue;
        }
        read_ceiling |= !slice->checked;
        if (!slice->checked)
            slice_check(slice);

        CgroupStat *group = &slice->group;
        bool known = slice->exclusive && cgroup_stat_read_current(group) >= 0 && cgroup_stat_read(group) >= 0;
        slice->other_used = known ? less_by(cgroup_stat_used(group), slice->units_used) : 0;
    }
    if (!read_ceiling)
        return;

    fleet->surveyed_usec = now;
    workload->ceiling = fleet->slices ? ceiling_within(fleet, "/") : UNLIMITED;
}

/* A slice with other units gets no limit, so only the policy's remedies can keep the budget. */
static void budget_check(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    const Policy *policy = workload->policy;
    bool needs_limit = workload_budget(workload) < workload->ceiling &&
                       !governor_observes(&workload->governor) && policy->recycle.method == RECYCLE_NONE &&
                       policy->throttle.method == THROTTLE_NONE;
    LIST_FOREACH(slice, fleet->slices) {
        if (needs_limit && !slice->exclusive && slice->n_units > 0) {
            Problem problem = { REASON_NO_EFFECT, "workload.budget",
                                .fix =
                                    policy->match.containers
                                        ? "set a recycle.method"
                                        : "give the units a Slice= of their own, or set a recycle.method" };
            workload_raise(workload, &problem, "workload.budget only brings warnings: %s",
                           policy->match.containers
                               ? "memgov sets no limit on containers"
                               : "the units share their slice with others, so it gets no limit");
            return;
        }
    }
    workload_clear(workload, REASON_NO_EFFECT, "workload.budget");
}

void slices_limit(Fleet *fleet)
{
    const Workload *workload = fleet->workload;
    budget_check(fleet);
    LIST_FOREACH(slice, fleet->slices) {
        uint64_t max = workload->governor.want.max;
        if (!slice->exclusive || max >= workload->ceiling)
            max = UNLIMITED;
        if (max == slice->max || fleet_defers_limit(fleet, slice->max, max))
            continue;

        if (max == UNLIMITED)
            overrides_undo(fleet->overrides, fleet, slice_name(slice));
        else if (overrides_want(fleet->overrides, fleet, slice_name(slice), slice->group.path, max) < 0)
            continue;
        slice->max = max;
    }
}
