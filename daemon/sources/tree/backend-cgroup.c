/* The cgroup back end: the kernel counts and limits each worker's memory, and reports when it grows. */
#include "sources/tree/worker-cgroup.h"

static int backend_open(Tree *tree, const char *cgroup)
{
    WorkloadCgroup *owner;
    int r = workload_cgroup_new(tree->workload, cgroup, &owner);
    tree->backend_data = owner;
    if (r < 0)
        return r;

    worker_cgroup_occupy(owner->leader, tree->leader);
    /* Under `run` nothing was charged before memgov came, and the base's files may be another user's. */
    tree->workload->group = tree->workload->engine->is_daemon ? workload_cgroup_whole(owner) : &owner->top;
    return r;
}

static void backend_close(Tree *tree)
{
    tree->workload->group = NULL;
    if (tree->backend_data)
        workload_cgroup_free(TAKE_PTR(tree->backend_data), !tree->unit_stopping);
}

static void on_pressure(void *userdata)
{
    Tree *tree = userdata;
    tree->workload->governor.sample.stall_alarm = true;
    tree_measure_again(tree, 0);
}

static void backend_watch_pressure(Tree *tree)
{
    tree->psi.handler = on_pressure;
    tree->psi.userdata = tree;
    workload_watch_psi(tree->workload, &tree->psi, workload_cgroup_of(tree)->top.path);
}

static int worker_cgroup_scan(Tree *tree, WorkerCgroup *cgroup, NewProcesses *list)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = cgroup_pids(cgroup->group.path, &pids);

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        /* A process that was forked while its parent was being moved is still in the old cgroup. */
        Process *process = tree_find(tree, *pid);
        if (process)
            process->placed = process->branch->cgroup == cgroup;
        else if (r == 0)
            r = new_process_note(list, *pid, cgroup);
    }
    return r == -ENOENT || r == -ENODEV ? 0 : r;
}

/* A process that was not reported is in the cgroup of its parent, which had to run to fork it. */
static bool branch_is_scanned(const Branch *branch)
{
    const Tree *tree = branch->tree;
    return tree->rescan || branch == tree->leader || branch->ran_usec > tree->scanned_usec;
}

static int backend_scan(Tree *tree, NewProcesses *list)
{
    /* The scan sets `placed` again for each process that it finds in the right cgroup. */
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            process->placed &= !branch_is_scanned(branch);

    int r = 0;
    LIST_FOREACH(cgroup, workload_cgroup_of(tree)->workers)
        if (r >= 0 && (!cgroup->branch || branch_is_scanned(cgroup->branch)))
            r = worker_cgroup_scan(tree, cgroup, list);
    return r == 0 && tree->adopting ? tree_scan_proc(tree, list) : r;
}

/*
 * Brings a sample from /proc into line with the cgroup, which knows the kernel's memory and the pages freed
 * with MADV_FREE. The cgroup misses older charges, though, and freed pages that were written again. If those
 * could decide whether the worker is above its limit, its processes are asked.
 */
static void sample_correct(Branch *branch, WorkerSample *sample, const CgroupStat *group)
{
    uint64_t weight = cgroup_stat_weight(group), limit = branch_limit(branch);
    sample->weight += group->stat.kernel;
    sample->resident += group->stat.kernel;

    uint64_t doubtful = MAX(group->stat.lazy, less_by(sample->weight, weight));
    if (weight <= limit && doubtful > limit / 16) {
        branch->late |= weight + group->stat.lazy > limit;
        branch_check_lazy(branch, sample);
    } else {
        branch->lazy_check = (LazyCheck){ 0 };
    }
    if (!branch->lazy_check.is_above) {
        uint64_t unseen = less_by(group->stat.lazy, branch_lazy(branch));
        sample->weight = less_by(sample->weight, unseen);
        sample->resident = less_by(sample->resident, unseen);
    }
}

/* MADV_FREE changes no charge, so a worker that must stay above its limit for a time is read in full. */
static bool branch_is_above(const Branch *branch)
{
    return branch->member.worker.recycle.above_usec > 0;
}

static void sample_from_cgroup(Branch *branch, WorkerSample *sample, bool thorough)
{
    WorkerCgroup *cgroup = branch->cgroup;
    CgroupStat *group = &cgroup->group;
    int changed = cgroup_stat_read_current(group);
    cgroup->is_lost |= changed == -ENODEV;
    sample->charged = group->charged == UNLIMITED ? 0 : group->charged;
    sample->at_high = cgroup->at_high;
    cgroup->at_high = false;
    if (branch == branch->tree->leader)
        return;

    if (changed > 0 || (thorough && sample->charged > 0) || sample->at_high || branch_is_above(branch))
        cgroup_stat_read(group);
    sample_correct(branch, sample, group);
    sample->weight = MAX(sample->weight, cgroup_stat_weight(group));
    sample->resident = MAX(sample->resident, cgroup_stat_resident(group));
    sample->shared = MAX(sample->shared, group->stat.shared);
    recent_peak_add(&branch->peak, tree_now(branch->tree), sample->weight);
    if (branch->member.worker.want.cpu)
        sample->cpu_usec = cgroup_stat_cpu_usec(group);
    if (!branch->member.worker.want.cpu || !branch->member.worker.want.watch)
        cgroup_stat_cpu_done(group);
}

/* What the worker lost counts if the victim was not weighed, or held much more in the kernel than it showed.
 */
static uint64_t victim_weight(const Branch *branch, const OomVictim *victim, const WorkerSample *sample)
{
    uint64_t lost = less_by(recent_peak(&branch->peak), sample->weight);
    return lost >= MIB(1) && lost / 2 > victim->weight ? lost : victim->weight;
}

/* The kernel counts an OOM kill before the victim exits, so this waits for an exit to learn who it was. */
static void oom_report(Branch *branch, const WorkerSample *sample)
{
    WorkerCgroup *cgroup = branch->cgroup;
    OomVictim nobody = { 0 }, *victim = branch->oom_victim ?: &nobody;
    uint64_t now = tree_now(branch->tree);
    if ((branch->oom_usec ?: now) >= victim->usec + OOM_VICTIM_USEC)
        *victim = (OomVictim){ 0 };
    if (victim->pid > 0 || !branch->processes)
        worker_cgroup_read_events(cgroup);
    if (cgroup->n_oom_kills == cgroup->n_oom_kills_logged)
        return;

    branch->oom_usec = branch->oom_usec ?: now;
    bool is_known = victim->pid > 0 && oom_victim_is_plausible(victim, branch);
    if (!is_known && branch->processes && now < branch->oom_usec + OOM_VICTIM_USEC) {
        tree_measure_again(branch->tree, MSEC(50));
        return;
    }

    Decision decision = {
        .action = ACTION_OOM,
        .reason = REASON_KERNEL_KILL,
        .worker = &branch->member.worker,
        .pid = victim->pid,
        .name = victim->pid > 0 ? victim->name : NULL,
        .bytes = victim_weight(branch, victim, sample),
    };
    branch->n_oom_kills += cgroup->n_oom_kills - cgroup->n_oom_kills_logged;
    cgroup->n_oom_kills_logged = cgroup->n_oom_kills;
    workload_report(branch->tree->workload, &decision, NULL);
    branch->oom_usec = 0;
    *victim = (OomVictim){ 0 };
}

static void backend_measure_branch(Branch *branch, WorkerSample *sample, bool thorough)
{
    if (branch_needs_proc(branch))
        branch_weigh(branch, sample);
    if (!branch->cgroup) {
        branch_check_lazy(branch, sample);
        return;
    }

    if (!sample->gone)
        sample_from_cgroup(branch, sample, thorough);
    oom_report(branch, sample);
}

static void backend_measure_total(Tree *tree, Sample *sample, bool refresh)
{
    WorkloadCgroup *owner = workload_cgroup_of(tree);
    CgroupStat *whole = workload_cgroup_whole(owner);
    if (refresh) {
        cgroup_stat_read_current(whole);
        cgroup_stat_read(whole);
        if (whole != &owner->top && cgroup_stat_read_current(&owner->top) >= 0)
            cgroup_stat_read(&owner->top);
        owner->event_pending = false;
    }

    /* What adopted processes held before they were moved is charged elsewhere. Only the sums include it. */
    bool adopted = !tree_is_one_family(tree) || tree->leader->home;
    sample->used = MAX(cgroup_stat_used(whole), adopted ? sample->used : 0);
    sample->weight = MAX(cgroup_stat_weight(whole), adopted ? sample->weight : 0);
    sample->shared = whole->stat.shared;
    sample->refaults = whole->stat.refaults;
    sample->cache = less_by(whole->charged, cgroup_stat_used(whole));
}

static bool backend_reports_growth(const Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        if (!branch->cgroup || branch->cgroup->is_lost)
            return false;
    return true;
}

static bool backend_may_have_changed(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        if (branch_is_above(branch))
            return true;

    WorkloadCgroup *owner = workload_cgroup_of(tree);
    return owner->event_pending || cgroup_stat_read_current(workload_cgroup_whole(owner)) != 0;
}

static void backend_reconcile(Tree *tree)
{
    WorkloadCgroup *owner = workload_cgroup_of(tree);
    bool frozen = false;
    LIST_FOREACH(branch, tree->branches)
        frozen |= branch_want(branch).frozen;
    if (tree_guard(tree, owner->undo_id, frozen))
        workload_cgroup_forget_lifted(owner);

    LIST_FOREACH(branch, tree->branches) {
        WorkerWant want = branch_want(branch);
        if (branch->cgroup)
            worker_cgroup_limit(branch->cgroup, &want);
        branch_set_stopped(branch, want.frozen && !branch->cgroup);
    }
    workload_cgroup_protect(owner);
    /* Last, since the workload's memory.high is lifted only when the workers' own take over from it. */
    workload_cgroup_limit(owner, &tree->workload->governor.want);
}

static void backend_release(Branch *branch)
{
    branch_set_stopped(branch, false);
    if (branch->cgroup)
        worker_cgroup_vacate(branch->cgroup);
}

static int backend_kill(Branch *branch)
{
    return branch->cgroup ? cgroup_write(branch->cgroup->group.path, "cgroup.kill", "1") : -EOPNOTSUPP;
}

static int backend_write_limit(Tree *tree, const char *name, uint64_t bytes)
{
    return cgroup_set_limit(workload_cgroup_of(tree)->top.path, name, bytes);
}

static uint64_t backend_read_limit(const Tree *tree, const char *name)
{
    return cgroup_tightest(workload_cgroup_of(tree)->top.path, name);
}

static uint64_t event_count(const Tree *tree, const char *file, const char *key)
{
    char text[256];
    return cgroup_read(workload_cgroup_of(tree)->top.path, file, text, sizeof(text)) < 0
               ? 0
               : keyed_get(text, key);
}

static int backend_count_oom(const Tree *tree, OomCounts *ret)
{
    ret->n_kills = (unsigned)event_count(tree, "memory.events", "oom_kill");
    ret->at_budget = event_count(tree, "memory.events.local", "oom") > 0;
    return 0;
}

const Backend backend_cgroup = {
    .name = "cgroup",
    .enforces = true,
    .open = backend_open,
    .close = backend_close,
    .watch_pressure = backend_watch_pressure,
    .scan = backend_scan,
    .place = tree_place,
    .measure_branch = backend_measure_branch,
    .measure_total = backend_measure_total,
    .reports_growth = backend_reports_growth,
    .may_have_changed = backend_may_have_changed,
    .reconcile = backend_reconcile,
    .release = backend_release,
    .kill = backend_kill,
    .write_limit = backend_write_limit,
    .read_limit = backend_read_limit,
    .count_oom = backend_count_oom,
};
