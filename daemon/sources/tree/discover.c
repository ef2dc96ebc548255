/* Finding a tree's processes, by the kernel's news and by scans. */
#include <unistd.h>

#include "linux/file.h"
#include "sources/tree/tree.h"

typedef struct Newcomer {
    pid_t pid;
    ProcStat stat;
    Slot *slot; /* where it was found, or NULL in /proc */
    bool added;
} Newcomer;

typedef struct Newcomers {
    Newcomer *items;
    size_t n, capacity;
} Newcomers;

static Process *worker_add(Tree *tree, pid_t pid, pid_t parent, const ProcStat *stat)
{
    Branch *branch = branch_new(tree);
    Process *process = branch ? branch_add(branch, pid, parent, stat) : NULL;
    if (process)
        branch_set_top(branch, process);
    tree->rescan |= !process;
    return process;
}

static Process *child_add(Tree *tree, Process *parent, pid_t pid, const ProcStat *stat)
{
    /* With workers.command, it is its command line that will tell. */
    if (parent->is_launcher && !tree->workload->policy->workers.command)
        return worker_add(tree, pid, parent->pid, stat);

    Process *process = branch_add(parent->branch, pid, parent->pid, stat);
    if (process)
        process->placed = parent->placed;
    return process;
}

static void tree_take_fork(Tree *tree, Process *parent, pid_t pid)
{
    /* A scan may have been first. If that PID is rather an older process's, the next scan will tell. */
    Process *known = tree_find(tree, pid);
    if (!known)
        child_add(tree, parent, pid, NULL);
    else if (known->parent != parent->pid)
        tree->rescan = true;
}

/* The PID of a process that was never read may be another's by now. */
static void tree_take_loss(Tree *tree)
{
    tree->rescan = true;
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (!process->known)
                process_remove(process);
}

void tree_take_news(Workload *workload, const ProcessNews *news)
{
    Tree *tree = tree_of(workload);
    Process *process = tree_find(tree, news->change == PROCESS_FORKED ? news->parent : news->pid);

    if (news->change == PROCESS_NEWS_LOST) {
        tree_take_loss(tree);
    } else if (!process) {
        return;
    } else if (news->change == PROCESS_FORKED) {
        tree_take_fork(tree, process, news->pid);
    } else if (news->change == PROCESS_RENAMED) {
        /* A thread that calls exec takes the place of the main one, whose exit came first. */
        process->exited = process->killed = false;
        process->dirty = true;
        process->named_usec = 0;
    } else {
        process->dirty = true;
        process->killed = news->killed;
        process->exited = true;
        if (!process->known)
            process_remove(process);
    }
    tree->changed = true;
    workload_wake(workload);
}

static int newcomer_note(Newcomers *newcomers, pid_t pid, Slot *slot)
{
    Newcomer newcomer = { .pid = pid, .slot = slot };
    int r = proc_stat_read(pid, &newcomer.stat);
    if (r < 0 || newcomer.stat.dead)
        return r == -ESRCH || r == -EPERM || r == -EACCES ? 0 : r;

    r = ARRAY_RESERVE(newcomers->items, newcomers->capacity, newcomers->n + 1);
    if (r == 0)
        newcomers->items[newcomers->n++] = newcomer;
    return r;
}

static int slot_scan(Tree *tree, Slot *slot, Newcomers *newcomers)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = cgroup_pids(slot->group.path, &pids);

    ARRAY_FOREACH(pid, pids.items, pids.n) {
        /* One that forked while its parent was being moved is still in the old group. */
        Process *process = tree_find(tree, *pid);
        if (process)
            process->placed = process->branch->slot == slot;
        else if (r == 0)
            r = newcomer_note(newcomers, *pid, slot);
    }
    return r == -ENOENT || r == -ENODEV ? 0 : r;
}

static int slots_scan(Tree *tree, Newcomers *newcomers)
{
    /* Those that are where they belong will be seen there. */
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            process->placed = false;

    int r = 0;
    LIST_FOREACH(slot, tree->placement->slots)
        r = r < 0 ? r : slot_scan(tree, slot, newcomers);
    return r;
}

static int pid_compare(const void *a, const void *b)
{
    return (*(const pid_t *)a > *(const pid_t *)b) - (*(const pid_t *)a < *(const pid_t *)b);
}

static int proc_scan(Tree *tree, Newcomers *newcomers)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = proc_list(&pids);
    if (r < 0 || pids.n == 0)
        return r;
    qsort(pids.items, pids.n, sizeof(pid_t), pid_compare);

    const Pids *strangers = &tree->strangers;
    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (r == 0 && !tree_find(tree, *pid) &&
            (strangers->n == 0 || !bsearch(pid, strangers->items, strangers->n, sizeof(pid_t), pid_compare)))
            r = newcomer_note(newcomers, *pid, NULL);

    pids_done(&tree->strangers);
    tree->strangers = pids;
    pids = (Pids){ 0 };
    return r;
}

static int newcomer_compare(const void *a, const void *b)
{
    const Newcomer *x = a, *y = b;
    if (x->stat.start_ticks != y->stat.start_ticks)
        return x->stat.start_ticks < y->stat.start_ticks ? -1 : 1;
    return pid_compare(&x->pid, &y->pid);
}

/* After a restart, a worker is found in the group that it was given before. */
static void newcomer_settle(Newcomer *newcomer, Process *process)
{
    newcomer->added = true;
    if (!process || !newcomer->slot)
        return;

    Branch *branch = process->branch;
    if (!branch->slot && !newcomer->slot->branch) {
        slot_occupy(newcomer->slot, branch);
        branch->late = true;
    }
    process->placed = branch->slot == newcomer->slot;
}

/* A process whose parent is gone belongs to the worker whose group it is in, or else to the leader. */
static Process *orphan_add(Tree *tree, const Newcomer *newcomer)
{
    Branch *branch = newcomer->slot ? newcomer->slot->branch : tree->leader;
    if (branch && !branch->member.worker.sample.gone)
        return branch_add(branch, newcomer->pid, 0, &newcomer->stat);

    /* Without a leader there are no parents, and such a process is a worker's top. */
    if (tree->leader->member.worker.pid == 0)
        return worker_add(tree, newcomer->pid, 0, &newcomer->stat);

    branch = branch_new(tree);
    if (!branch)
        return NULL;
    branch->member.worker.pid = newcomer->pid;
    string_copy(branch->member.worker.name, WORKER_NAME_SIZE, newcomer->stat.comm);
    return branch_add(branch, newcomer->pid, 0, &newcomer->stat);
}

static bool orphan_is_ours(const Tree *tree, const Newcomer *newcomer)
{
    return newcomer->slot || (tree->keeps_orphans && newcomer->stat.ppid == getpid() &&
                              !children_have(&tree->workload->engine->children, newcomer->pid));
}

/* Oldest first, parents come before their children, but for a PID that wrapped within one clock tick. */
static void newcomers_add(Tree *tree, Newcomers *newcomers)
{
    if (newcomers->n > 0)
        qsort(newcomers->items, newcomers->n, sizeof(Newcomer), newcomer_compare);

    for (int round = 0; round < 2; round++) {
        ARRAY_FOREACH(newcomer, newcomers->items, newcomers->n) {
            if (newcomer->added || tree_find(tree, newcomer->pid))
                continue;

            Process *parent = tree_find(tree, newcomer->stat.ppid);
            if (parent && parent->stat.start_ticks <= newcomer->stat.start_ticks)
                newcomer_settle(newcomer, child_add(tree, parent, newcomer->pid, &newcomer->stat));
            else if (round > 0 && orphan_is_ours(tree, newcomer))
                newcomer_settle(newcomer, orphan_add(tree, newcomer));
        }
    }
}

void tree_scan(Tree *tree)
{
    Newcomers newcomers = { 0 };

    /* A PID may have changed hands, unseen, since it was a stranger's. */
    if (tree->rescan)
        tree->strangers.n = 0;
    tree->rescan = false;

    int r = tree->placement ? slots_scan(tree, &newcomers) : 0;
    if (r == 0 && (!tree->placement || tree->adopting))
        r = proc_scan(tree, &newcomers);

    tree->adopting &= r < 0;
    tree->rescan = r < 0;
    newcomers_add(tree, &newcomers);
    free(newcomers.items);
}

int tree_adopt(Tree *tree, pid_t pid)
{
    ProcStat stat;
    int r = tree_find(tree, pid) ? -EEXIST : proc_stat_read(pid, &stat);
    if (r < 0)
        return r;
    if (!worker_add(tree, pid, 0, &stat))
        return -ENOMEM;

    tree->adopting = tree->rescan = tree->changed = true;
    workload_wake(tree->workload);
    return 0;
}
