/* The first part of a tree's step: finding its processes, placing them, and filling in the samples. */
#include "base/strv.h"
#include "linux/file.h"
#include "sources/tree/tree.h"

/* Poll intervals: when the kernel reports every change; when it does not; and for `run` on each back end. */
#define POLL_IDLE_USEC SECONDS(10)
#define POLL_DAEMON_USEC MSEC(250)
#define POLL_DETAILED_USEC MSEC(100)
#define POLL_DETAILED_PROC_USEC MSEC(50)

/* The kernel drops process events silently when memory is short. */
#define RESCAN_USEC MINUTES(1)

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
           process->named_usec < process->born_usec + TITLE_SETTLED_USEC;
}

static void processes_refresh(Tree *tree, bool all)
{
    LIST_FOREACH(branch, tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            bool unsettled = process->exited || title_is_unsettled(process);
            if (!all && process->known && !process->dirty && !unsettled && !branch_needs_proc(branch))
                continue;

            int r = process_refresh(process);
            if (r == -ESRCH)
                process_remove(process);
            else if (r < 0 || unsettled)
                tree_measure_again(tree, MSEC(100));
        }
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

static void tree_measure(Tree *tree, bool overdue)
{
    tree->changed = false;
    tree->rescan |= overdue;
    if (overdue)
        tree->scanned_usec = tree_now(tree);
    processes_refresh(tree, overdue || !tree_has_proc_events(tree));

    pid_t last_pid = tree_has_proc_events(tree) ? 0 : proc_last_pid();
    if (tree->rescan ||
        (!tree_has_proc_events(tree) && (last_pid == 0 || last_pid != tree->scanned_last_pid)))
        tree_scan(tree);
    tree->scanned_last_pid = last_pid;

    tree_sort(tree);
    tree->backend->place(tree);
    LIST_FOREACH(branch, tree->branches)
        branch_measure(branch, overdue || sample_is_full(&tree->workload->governor.sample));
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

static uint64_t tree_poll_usec(const Tree *tree)
{
    if (tree->detailed)
        return tree->backend->enforces ? POLL_DETAILED_USEC : POLL_DETAILED_PROC_USEC;
    if (tree->leader && (!tree_is_event_driven(tree) || tree->workload->governor.sample.watch_only))
        return POLL_DAEMON_USEC;
    return POLL_IDLE_USEC;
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
    bool overdue = sample->now_usec >= tree->scanned_usec + RESCAN_USEC;

    bool refresh = tree->leader && (overdue || !tree_is_unchanged(tree));
    if (refresh)
        tree_measure(tree, overdue);
    masters_watch(tree);

    sample->stall_usec = psi_read_usec(&tree->psi);
    totals_fill(tree, sample);
    tree->backend->measure_total(tree, sample, refresh);
    if (tree->leader && tree->detailed)
        leader_holder_fill(tree->leader, sample);
    sample->enforced = tree->backend->enforces;
    sample->poll_usec = tree_poll_usec(tree);
}
