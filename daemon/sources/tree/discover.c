/* Finds a tree's processes, from the kernel's process events and by scans. */
#include <unistd.h>

#include "linux/file.h"
#include "sources/tree/worker-cgroup.h"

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
    /* With workers.command, tree_sort() decides once the command line is known. */
    if (parent->is_launcher && !tree->workload->policy->workers.command)
        return worker_add(tree, pid, parent->pid, stat);

    Process *process = branch_add(parent->branch, pid, parent->pid, stat);
    if (process)
        process->placed = parent->placed;
    return process;
}

static void tree_on_fork(Tree *tree, Process *parent, pid_t pid)
{
    /* Events come in order, so one that follows an exit is about another process with the same PID. */
    Process *known = tree_find(tree, pid);
    if (known && known->has_status)
        process_remove(TAKE_PTR(known));

    /* A scan may have found the child already. With another parent, the PID was reused, so scan again. */
    if (!known)
        child_add(tree, parent, pid, NULL);
    else if (known->parent != parent->pid)
        tree->rescan = true;
}

/* After lost events, the PID of a process whose stat was never read may have been reused. */
static void tree_on_events_lost(Tree *tree)
{
    tree->rescan = true;
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (!process->known)
                process_remove(process);
}

/* With no start time to compare, only its parent tells it from a stranger that has its PID by now. */
static void process_read_at_exit(Process *process)
{
    ProcStat stat;
    if (proc_stat_read(process->pid, &stat) < 0 || stat.dead ||
        (!stat.zombie && stat.ppid != process->parent))
        process_remove(process);
    else
        process_take_stat(process, &stat);
}

void tree_on_proc_event(Workload *workload, const ProcEvent *proc_event)
{
    Tree *tree = tree_of(workload);
    Process *process =
        tree_find(tree, proc_event->change == PROCESS_FORKED ? proc_event->parent : proc_event->pid);

    if (proc_event->change == PROCESS_EVENTS_LOST) {
        tree_on_events_lost(tree);
    } else if (!process) {
        inherited_on_proc_event(tree, proc_event);
        return;
    } else if (proc_event->change == PROCESS_FORKED) {
        tree_on_fork(tree, process, proc_event->pid);
    } else if (proc_event->change == PROCESS_RENAMED) {
        /* A thread that calls exec takes the place of the main one, whose exit came first. */
        process->exited = process->has_status = false;
        process->dirty = true;
        process->named_usec = process->streams_usec = 0;
    } else {
        process->dirty = true;
        process->status = proc_event->status;
        process->exited = process->has_status = true;
        if (!process->known)
            process_read_at_exit(process);
    }
    tree->changed = true;
    if (tree_churns(tree) && !policy_runs_jobs(workload->policy))
        workload_wake_by(workload, now_usec() + CHURN_WAIT_USEC);
    else
        workload_wake(workload);
}

int new_process_note(NewProcesses *list, pid_t pid, WorkerCgroup *cgroup)
{
    NewProcess found = { .pid = pid, .cgroup = cgroup };
    int r = proc_stat_read(pid, &found.stat);
    if (r < 0 || found.stat.dead)
        return r == -ESRCH || r == -EPERM || r == -EACCES ? 0 : r;

    r = ARRAY_RESERVE(list->items, list->capacity, list->n + 1);
    if (r == 0)
        list->items[list->n++] = found;
    return r;
}

static int pid_compare(const void *a, const void *b)
{
    return (*(const pid_t *)a > *(const pid_t *)b) - (*(const pid_t *)a < *(const pid_t *)b);
}

int tree_scan_proc(Tree *tree, NewProcesses *list)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = proc_list(&pids);
    if (r < 0 || pids.n == 0)
        return r;
    qsort(pids.items, pids.n, sizeof(pid_t), pid_compare);

    const Pids *foreign_pids = &tree->foreign_pids;
    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (r == 0 && !tree_find(tree, *pid) &&
            (foreign_pids->n == 0 ||
             !bsearch(pid, foreign_pids->items, foreign_pids->n, sizeof(pid_t), pid_compare)))
            r = new_process_note(list, *pid, NULL);

    pids_done(&tree->foreign_pids);
    tree->foreign_pids = pids;
    pids = (Pids){ 0 };
    return r;
}

static int new_process_compare(const void *a, const void *b)
{
    const NewProcess *x = a, *y = b;
    if (x->stat.start_ticks != y->stat.start_ticks)
        return x->stat.start_ticks < y->stat.start_ticks ? -1 : 1;
    return pid_compare(&x->pid, &y->pid);
}

void new_processes_sort(NewProcesses *list)
{
    if (list->n > 0)
        qsort(list->items, list->n, sizeof(NewProcess), new_process_compare);
}

/* After a restart, a worker is found in the group that it was given before. */
static void new_process_link_cgroup(NewProcess *found, Process *process)
{
    found->added = true;
    if (!process || !found->cgroup)
        return;

    Branch *branch = process->branch;
    if (!branch->cgroup && !found->cgroup->branch) {
        worker_cgroup_occupy(found->cgroup, branch);
        branch->late = true;
    }
    process->placed = branch->cgroup == found->cgroup;
}

/* A process whose parent is gone belongs to the worker whose group it is in, or else to a command or the
 * leader. */
static Process *orphan_add(Tree *tree, const NewProcess *found)
{
    Branch *branch = found->cgroup ? found->cgroup->branch : tree->leader;
    if (!branch || branch == tree->leader)
        branch = command_of_orphan(tree, &found->stat) ?: branch;
    if (branch && !branch->member.worker.sample.gone)
        return branch_add(branch, found->pid, 0, &found->stat);

    /* Without a leader there are no parents, and such a process is a worker's top. */
    if (!tree_is_one_family(tree))
        return worker_add(tree, found->pid, 0, &found->stat);

    branch = branch_new(tree);
    if (!branch)
        return NULL;
    branch->member.worker.pid = found->pid;
    string_copy(branch->member.worker.name, WORKER_NAME_SIZE, found->stat.comm);
    return branch_add(branch, found->pid, 0, &found->stat);
}

static bool orphan_is_ours(const Tree *tree, const NewProcess *found)
{
    return found->cgroup ||
           (tree->keeps_orphans && found->stat.ppid == getpid() && !inherited_has(tree, found->pid) &&
            !children_have(&tree->workload->engine->children, found->pid));
}

/* The second round is for orphans, and PIDs that wrapped in a tick. */
static void new_processes_add(Tree *tree, NewProcesses *list)
{
    new_processes_sort(list);
    inherited_on_scan(tree, list);

    for (int round = 0; round < 2; round++) {
        ARRAY_FOREACH(found, list->items, list->n) {
            if (found->added || tree_find(tree, found->pid))
                continue;

            Process *parent = tree_find(tree, found->stat.ppid);
            if (parent && parent->stat.start_ticks <= found->stat.start_ticks)
                new_process_link_cgroup(found, child_add(tree, parent, found->pid, &found->stat));
            else if (round > 0 && orphan_is_ours(tree, found))
                new_process_link_cgroup(found, orphan_add(tree, found));
        }
    }
}

void tree_scan(Tree *tree)
{
    NewProcesses list = { 0 };

    /* The PID of a foreign process may have been reused since the last scan. */
    if (tree->rescan || tree->audited_usec == tree_now(tree))
        tree->foreign_pids.n = 0;

    int r = tree->backend->scan(tree, &list);
    tree->scanned_usec = tree_now(tree);
    tree->adopting &= r < 0;
    tree->rescan = r < 0;
    new_processes_add(tree, &list);
    free(list.items);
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
