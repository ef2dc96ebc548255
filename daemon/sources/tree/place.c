/* Moving each process of a tree into its worker's cgroup. */
#include "linux/file.h"
#include "sources/tree/worker-cgroup.h"

/* A move can take tens of milliseconds, in which nothing else is served. */
#define PLACING_USEC MSEC(20)

/* A moved process's memory stays charged to its old cgroup. Above this age or weight, that matters. */
#define LATE_USEC MSEC(300)
#define LATE_BYTES MIB(2)

/* The workers of an adopted leader come from where it did. */
static const char *branch_home(const Branch *branch)
{
    return branch->home ?: branch->tree->leader->home;
}

/* A process may be moved only within the workload's cgroup, or from the cgroup that it was adopted in. */
static int process_check_movable(const Process *process)
{
    const Tree *tree = process->branch->tree;
    CgroupPath path;
    int r = proc_cgroup_read(process->pid, "", path.text, sizeof(path.text));
    const char *rest = r < 0 ? NULL : startswith(path.text, workload_cgroup_of(tree)->top.path);
    if (r < 0)
        return r;
    const char *home = branch_home(process->branch);
    if (!rest || *rest != '/')
        return home && streq(path.text, home) ? 0 : -EXDEV;
    return process->branch->cgroup && streq(path.text, process->branch->cgroup->group.path) ? -EALREADY : 0;
}

/* Returns whether the tree must be measured again. */
static bool process_place(Process *process)
{
    Branch *branch = process->branch;
    Tree *tree = branch->tree;
    process->placed = true;
    int r = process_check_movable(process);
    if (r == -EALREADY)
        return false;
    if (r >= 0 && !branch->cgroup)
        r = worker_cgroup_provide(workload_cgroup_of(tree), branch);
    if (r >= 0) {
        r = cgroup_attach(branch->cgroup->group.path, process->pid);
        branch->cgroup->is_lost |= r == -ENOENT;
    }
    if (r < 0 && r != -ESRCH && r != -ENOENT && r != -EXDEV)
        workload_warn_ratelimited(tree->workload, REASON_FAILED, r, "cannot give process %d a cgroup",
                                  process->pid);

    /* Children that it forked during the move are still in the old cgroup. */
    tree->rescan |= r >= 0;
    if (process_refresh(process) == 0)
        process_weigh(process);
    branch->late |= r < 0 || process->weight > LATE_BYTES || now_usec() > process->born_usec + LATE_USEC;
    return r >= 0 || (r == -ENOENT && branch->cgroup && branch != tree->leader);
}

/* The command of `memgov job` does not start before it is placed. */
static bool process_must_wait(const Process *process)
{
    Tree *tree = process->branch->tree;
    if (!tree_churns(tree) || process->branch->cgroup || tree->workload->governor.batch.uses_requests ||
        tree_now(tree) >= process->born_usec + CHURN_WAIT_USEC)
        return false;

    tree_measure_again(tree, CHURN_WAIT_USEC);
    return true;
}

void tree_place(Tree *tree)
{
    /* Each step reads every unplaced process, so a fixed time limit would make a large pool quadratic. */
    uint64_t now = now_usec(), deadline = now + MAX(PLACING_USEC, 2 * (now - tree_now(tree)));
    workload_cgroup_tidy(workload_cgroup_of(tree));

    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (!process->placed && process->known && !process_is_exiting(process) &&
                !process_must_wait(process) && (now_usec() >= deadline || process_place(process)))
                tree_measure_again(tree, 0);
}

static bool process_is_in_place(Process *process)
{
    CgroupPath path;
    const CgroupStat *group = process->branch->member.group;
    return group && process->known && process_refresh(process) == 0 &&
           proc_cgroup_read(process->pid, "", path.text, sizeof(path.text)) == 0 &&
           streq(path.text, group->path);
}

void tree_move_home(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (branch_home(branch) && process_is_in_place(process))
                cgroup_attach(branch_home(branch), process->pid);
}
