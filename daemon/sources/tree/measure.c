/* The first part of a tree's step: finding its processes, placing them, and filling in the samples. */
#include "base/strv.h"
#include "linux/file.h"
#include "sources/tree/tree.h"

/* Poll intervals: when the kernel reports every change; when it does not; and for `run` on each back end. */
#define POLL_IDLE_USEC SECONDS(10)
#define POLL_DAEMON_USEC MSEC(250)
#define POLL_DETAILED_USEC MSEC(100)
#define POLL_DETAILED_PROC_USEC MSEC(50)

/* Even a step that finds nothing changed goes through all workers, so a large tree has fewer of those. */
#define POLL_IDLE_PER_PROCESS_USEC MSEC(25)

/* Looking at a sleeping process costs a little too, so a crowd of them makes the interval longer. */
#define POLL_PER_SLEEPER_USEC UINT64_C(200)
#define POLL_CROWD_MAX_USEC POLL_DAEMON_USEC
/* But not while the workload is this close to being full. */
#define FULL_SOON_USEC SECONDS(4)

/* While the host swaps, the time between reads of all sleeping processes, for each of them. */
#define SWAPPING_PER_PROCESS_USEC MSEC(2)

/* The kernel drops process events silently when memory is short. */
#define AUDIT_USEC MINUTES(1)
/* Without process events: between scans while the tree sleeps, and only others can have forked. */
#define SCAN_ASLEEP_USEC SECONDS(1)

#define TITLE_SETTLED_USEC SECONDS(2)

static bool tree_has_proc_events(const Tree *tree)
{
    return tree->workload->engine->proc_events.source;
}

/* Servers rewrite a worker's command line just after its fork, and no event reports that. */
static bool title_is_unsettled(const Process *process)
{
    const Policy *policy = process->branch->tree->workload->policy;
    return (policy->workers.protect || policy->workers.command) &&
           process->named_usec < process->born_usec + TITLE_SETTLED_USEC &&
           (process->ran_usec > process->named_usec ||
            tree_now(process->branch->tree) < process->born_usec + TITLE_SETTLED_USEC);
}

/* A process gets another parent without running. */
static bool process_was_orphaned(const Process *process)
{
    return process->parent > 0 && process->stat.ppid == process->parent &&
           !tree_find(process->branch->tree, process->parent);
}

/* `since_usec`: read each process that has run since then, even if no event tells of a change. */
static void process_follow(Process *process, uint64_t since_usec)
{
    Tree *tree = process->branch->tree;
    bool unsettled = process->exited || title_is_unsettled(process);
    int r = 0;
    if (!process->known || process->dirty || process->exited || process->ran_usec >= since_usec ||
        process_was_orphaned(process))
        r = process_refresh(process);
    else
        process_name_if_due(process);

    /* It may go to sleep before the next attempt. */
    process->dirty |= r < 0;
    if (r == -ESRCH)
        process_remove(process);
    else if (r < 0 || unsettled)
        tree_measure_again(tree, MSEC(100));
}

static bool tree_is_short(const Tree *tree)
{
    const Governor *governor = &tree->workload->governor;
    return governor->shortage != SHORTAGE_NONE || sample_is_full(&governor->sample);
}

/* Paging out changes a process in its sleep. */
static bool tree_may_have_swapped(Tree *tree)
{
    uint64_t now = tree_now(tree), swap_free = tree->workload->governor.sample.swap_free;
    if (swap_free == tree->swap_free || now < tree->swap_usec + tree->processes.n * SWAPPING_PER_PROCESS_USEC)
        return false;

    tree->swap_free = swap_free;
    tree->swap_usec = now;
    return true;
}

static void processes_refresh(Tree *tree, bool audit)
{
    uint64_t now = tree_now(tree);
    bool reads_sleepers = tree_may_have_swapped(tree) || tree_is_short(tree);
    tree->n_asleep = 0;
    tree->shared_mapped = 0;

    LIST_FOREACH(branch, tree->branches) {
        uint64_t since_usec = NEVER;
        /* No remedy may rest on an old figure, so a watched worker is read even in its sleep. */
        if (branch_needs_proc(branch) || !tree_has_proc_events(tree))
            since_usec = reads_sleepers || branch->member.worker.want.watch ? 0 : now;

        LIST_FOREACH(process, branch->processes) {
            process_note_activity(process);
            tree->n_asleep += process->ran_usec < now;
            tree->shared_mapped += process->memory.shared;
            branch->ran_usec = MAX(branch->ran_usec, process->ran_usec);
            process_follow(process, audit ? MIN(since_usec, process->stat_usec + 1) : since_usec);
        }
        tree->ran_usec = MAX(tree->ran_usec, branch->ran_usec);
    }
}

static int on_top_exit(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata)
{
    Branch *branch = userdata;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    branch->top->dirty = true;
    tree_measure_again(branch->tree, 0);
    return 0;
}

/* A process whose command line is not known yet might be a protected one. */
static bool branch_is_protected(const Branch *branch)
{
    char *const *patterns = branch->tree->workload->policy->workers.protect;
    if (!patterns)
        return false;

    LIST_FOREACH(process, branch->processes)
        if (strv_match(patterns, process->name) ||
            (process->command ? strv_match(patterns, process->command) : process == branch->top))
            return true;
    return false;
}

static void branch_identify(Branch *branch)
{
    Worker *worker = &branch->member.worker;
    const Process *top = branch->top;
    worker->is_protected = branch_is_protected(branch);
    if (!top || !top->known)
        return;

    if (!branch->top_exit)
        engine_watch_fd(branch->tree->workload->engine, process_open(top->pid, top->stat.start_ticks),
                        EPOLLIN, on_top_exit, branch, &branch->top_exit);

    process_describe(top, "", worker->name);
    worker->command = top->command;
    branch->member.command_hash = top->command_hash;
}

static void branch_measure(Branch *branch, bool thorough)
{
    Worker *worker = &branch->member.worker;
    WorkerSample sample = { .top_gone = !branch->top };
    branch_identify(branch);

    LIST_FOREACH(process, branch->processes)
        sample.n_processes++;
    sample.gone = sample.n_processes == 0 && !worker->is_leader;
    branch->tree->backend->measure_branch(branch, &sample, thorough);
    if (policy_runs_jobs(branch->tree->workload->policy) && !worker->is_leader && !sample.gone) {
        job_identify(branch);
        job_probe(branch, &sample);
    }

    /* The log records of a worker that has exited give its last size. */
    if (sample.gone) {
        worker->sample.gone = true;
        worker->sample.dissolved = branch->dissolved;
    } else {
        worker->sample = sample;
    }
}

/* Without process events: whether the tree may have forked since the last scan. */
static bool tree_may_have_forked(Tree *tree)
{
    if (tree->ran_usec <= tree->scanned_usec && tree->inherited.n == 0 &&
        tree_now(tree) < tree->scanned_usec + SCAN_ASLEEP_USEC)
        return false;

    pid_t before = tree->scanned_last_pid;
    tree->scanned_last_pid = proc_last_pid();
    return tree->scanned_last_pid == 0 || tree->scanned_last_pid != before;
}

/* `is_unchanged`: only the audit is due, since neither the charge nor the kernel tells of any change. */
static void tree_measure(Tree *tree, bool audit, bool is_unchanged)
{
    tree->changed = false;
    processes_refresh(tree, audit);

    uint64_t audited_before = tree->audited_usec;
    if (audit)
        tree->audited_usec = tree_now(tree);
    if ((!tree_has_proc_events(tree) && tree_may_have_forked(tree)) || tree->rescan || audit)
        tree_scan(tree);

    tree_sort(tree);
    tree->backend->place(tree);
    bool is_full = sample_is_full(&tree->workload->governor.sample);
    LIST_FOREACH(branch, tree->branches) {
        bool has_slept = branch->ran_usec > 0 && branch->ran_usec <= audited_before;
        if (!is_unchanged || !has_slept || branch == tree->leader || !branch->processes)
            branch_measure(branch, is_full || (audit && !has_slept));
    }
}

static void totals_fill(Tree *tree, Sample *sample)
{
    sample->used = sample->weight = sample->shared = sample->cache = sample->spike = 0;
    LIST_FOREACH(branch, tree->branches) {
        if (tree->detailed)
            LIST_FOREACH(process, branch->processes)
                sample->spike = MAX(sample->spike, less_by(process->spike, process->weight));

        WorkerSample *own = &branch->member.worker.sample;
        own->usec = sample->now_usec;
        if (!own->gone) {
            sample->used += own->resident;
            sample->weight += own->weight;
            sample->shared += own->shared;
        }
    }
}

/* A wrapper such as timeout is the leader, but it is not what holds the leader's memory. */
static void leader_holder_fill(const Branch *leader, Sample *sample)
{
    const Process *heaviest = branch_heaviest(leader);
    string_copy(sample->leader_holder, sizeof(sample->leader_holder),
                heaviest == leader->top ? "" : heaviest->name);
}

/* Whether the kernel will report every change that matters, so that the tree need not be polled. */
static bool tree_is_event_driven(const Tree *tree)
{
    return tree_has_proc_events(tree) && !sample_is_full(&tree->workload->governor.sample) && !tree->rescan &&
           tree->backend->reports_growth(tree);
}

static uint64_t crowd_poll_usec(const Tree *tree)
{
    const Governor *governor = &tree->workload->governor;
    uint64_t soon = governor->sample.used + trend_gain(&governor->trend, FULL_SOON_USEC);
    if (tree_is_short(tree) || soon >= share_of(governor->sample.budget, THRESHOLD_FULL))
        return 0;
    return MIN(tree->n_asleep * POLL_PER_SLEEPER_USEC, POLL_CROWD_MAX_USEC);
}

static uint64_t tree_poll_usec(const Tree *tree, bool is_unchanged)
{
    if (tree->detailed)
        return MAX(crowd_poll_usec(tree),
                   tree->backend->enforces ? POLL_DETAILED_USEC : POLL_DETAILED_PROC_USEC);
    if (tree->leader && (!tree_is_event_driven(tree) || tree->workload->governor.sample.watch_only))
        return POLL_DAEMON_USEC;
    if (!is_unchanged)
        return POLL_IDLE_USEC;
    return CLAMP(tree->processes.n * POLL_IDLE_PER_PROCESS_USEC, POLL_IDLE_USEC, AUDIT_USEC / 2);
}

/* For an idle workload on the cgroup back end, one read tells that nothing has happened. */
static bool tree_is_unchanged(Tree *tree)
{
    if (tree->changed || tree->detailed || !tree_is_event_driven(tree))
        return false;

    LIST_FOREACH(branch, tree->branches)
        if (branch->member.worker.want.cpu)
            return false;
    return !tree->backend->may_have_changed(tree);
}

void tree_observe(Workload *workload, _unused_ bool measure_all)
{
    Tree *tree = tree_of(workload);
    Sample *sample = &workload->governor.sample;
    bool audit = sample->now_usec >= tree->audited_usec + AUDIT_USEC;

    bool is_unchanged = !tree->leader || tree_is_unchanged(tree);
    bool refresh = tree->leader && (audit || !is_unchanged);
    if (refresh)
        tree_measure(tree, audit, is_unchanged);
    masters_watch(tree);

    sample->stall_usec = psi_read_usec(&tree->psi);
    totals_fill(tree, sample);
    tree->backend->measure_total(tree, sample, refresh);
    if (tree->leader && tree->detailed)
        leader_holder_fill(tree->leader, sample);
    sample->enforced = tree->backend->enforces;
    sample->poll_usec = tree_poll_usec(tree, is_unchanged);
}
