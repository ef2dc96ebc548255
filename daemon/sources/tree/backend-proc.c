/* The proc back end: it weighs processes through /proc and freezes them with SIGSTOP, but limits nothing. */
#include "sources/tree/tree.h"

static int proc_open(_unused_ Tree *tree, _unused_ const char *cgroup)
{
    return 0;
}

static void proc_close(_unused_ Tree *tree)
{
}

/* The workload has no cgroup of its own, so use that which it is in, or else the host's figure. */
static void proc_watch_pressure(Tree *tree)
{
    CgroupPath path;
    if (proc_cgroup_read(tree->leader->member.worker.pid, "", path.text, sizeof(path.text)) < 0 ||
        psi_open(&tree->psi, path.text) < 0)
        psi_open(&tree->psi, NULL);
}

static void proc_place(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            process->placed = true;
}

void branch_weigh(Branch *branch, WorkerSample *sample)
{
    LIST_FOREACH(process, branch->processes) {
        if (process->known)
            process_weigh(process);
        sample->weight += process->weight;
        sample->resident += process->resident;
        sample->shared += process_shared(process);
        sample->runnable |= process->stat.runnable;
        sample->cpu_usec += ticks_to_usec(process->stat.cpu_ticks);
    }
}

static void proc_measure_branch(Branch *branch, WorkerSample *sample, _unused_ bool thorough)
{
    branch_weigh(branch, sample);
    branch_check_lazy(branch, sample);
    branch_check_lazy_growth(branch);
}

static void proc_measure_total(Tree *tree, Sample *sample, _unused_ bool refresh)
{
    tree_check_lazy(tree, sample);
}

static bool proc_reports_growth(_unused_ const Tree *tree)
{
    return false;
}

static bool proc_may_have_changed(_unused_ Tree *tree)
{
    return true;
}

static void proc_reconcile(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        branch_set_stopped(branch, branch_want(branch).frozen);
}

static void proc_release(Branch *branch)
{
    branch_set_stopped(branch, false);
}

static int proc_kill(_unused_ Branch *branch)
{
    return -EOPNOTSUPP;
}

static int proc_write_limit(_unused_ Tree *tree, _unused_ const char *name, _unused_ uint64_t bytes)
{
    return -EOPNOTSUPP;
}

static uint64_t proc_read_limit(_unused_ const Tree *tree, _unused_ const char *name)
{
    return UNLIMITED;
}

static int proc_count_oom(_unused_ const Tree *tree, _unused_ OomCounts *ret)
{
    return -EOPNOTSUPP;
}

const Backend backend_proc = {
    .name = "proc",
    .open = proc_open,
    .close = proc_close,
    .watch_pressure = proc_watch_pressure,
    .scan = tree_scan_proc,
    .place = proc_place,
    .measure_branch = proc_measure_branch,
    .measure_total = proc_measure_total,
    .reports_growth = proc_reports_growth,
    .may_have_changed = proc_may_have_changed,
    .reconcile = proc_reconcile,
    .release = proc_release,
    .kill = proc_kill,
    .write_limit = proc_write_limit,
    .read_limit = proc_read_limit,
    .count_oom = proc_count_oom,
};
