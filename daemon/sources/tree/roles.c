/* Telling workers from the launchers that start them. */
#include <fnmatch.h>

#include "base/strv.h"
#include "sources/tree/tree.h"

/* The other must be the older of the two, or a reused PID could make a cycle. */
static Process *elder_find(const Process *process, pid_t pid)
{
    Process *other = tree_find(process->branch->tree, pid);
    return other && other->known && process->known && process_is_older(other, process) ? other : NULL;
}

Process *process_parent(const Process *process)
{
    return elder_find(process, process->parent);
}

Process *process_feeder(const Process *process)
{
    return elder_find(process, process->feeder);
}

/* A master that another has forked runs a part of its pool, and the size is still that other's to set. */
Process *tree_master(const Tree *tree)
{
    Process *master = tree_find(tree, tree->master);
    while (master && master->stat.forked && process_parent(master))
        master = process_parent(master);
    return master ? master : tree->leader->top;
}

/* A fork has its parent's name until it calls exec, which a pre-fork server's workers never do. */
static bool is_named_launcher(const Policy *policy, const Process *process)
{
    return process->known && !process->stat.forked && strv_match(policy->workers.launchers, process->name);
}

static bool command_is_current(const Process *process)
{
    return process->command && process->command_hash != 0;
}

static bool command_matches(const Policy *policy, const Process *process)
{
    return fnmatch(policy->workers.command, process->command, 0) == 0;
}

void branch_dissolve(Branch *branch)
{
    LIST_FOREACH(process, branch->processes)
        branch_take(branch->base, process);
    branch->dissolved = true;
    branch->tree->unsorted = true;
}

void tree_promote(Tree *tree, Process *process)
{
    Branch *branch = process->branch;
    if (branch->whole || branch->member.worker.recycle.phase != PHASE_RUNNING)
        return;

    for (Process *at = process; at && !at->is_launcher; at = process_parent(at))
        at->is_launcher = true;
    if (branch != branch->base)
        branch_dissolve(branch);
    tree->unsorted = tree->changed = true;
}

/* A server's forked worker stays a worker, whatever it runs. The forks of a job runner are about to exec. */
static bool branch_is_preforked(const Policy *policy, const Branch *branch)
{
    const Process *top = branch->top;
    return !policy_runs_jobs(policy) && branch != branch->base && top && top->stat.forked &&
           strv_match(policy->workers.launchers, top->name);
}

static void launchers_promote(Tree *tree)
{
    const Policy *policy = tree->workload->policy;
    LIST_FOREACH(branch, tree->branches) {
        const Process *top = branch->top;
        if (policy->workers.command && branch != branch->base && top && top->parent > 0 && !branch->whole &&
            branch->member.worker.recycle.phase == PHASE_RUNNING && command_is_current(top) &&
            !command_matches(policy, top))
            branch_dissolve(branch);
        if (branch_is_preforked(policy, branch))
            continue;

        LIST_FOREACH(process, branch->processes) {
            if (!process->is_launcher && is_named_launcher(policy, process)) {
                tree_promote(tree, process);
                if (branch != branch->base)
                    break;
            }
        }
    }
}

static bool process_starts_worker(const Policy *policy, const Process *process)
{
    if (process->is_launcher || process == process->branch->top || process_feeder(process))
        return false;
    if (policy->workers.command)
        return command_is_current(process) && command_matches(policy, process);

    const Process *parent = process_parent(process);
    return parent && parent->is_launcher;
}

/* The oldest of its ancestors and feeders that is, or should be, in a worker; or itself; or NULL. */
static Process *worker_root(const Tree *tree, Process *process)
{
    Process *root = NULL;
    for (Process *at = process; at && !at->is_launcher; at = process_feeder(at) ?: process_parent(at)) {
        if (at->branch != process->branch)
            return at;
        if (process_starts_worker(tree->workload->policy, at))
            root = at;
    }
    return root;
}

/* Returns whether it moved a process, which ends a walk of its base's list. */
static bool worker_split_off(Tree *tree, Process *process)
{
    Process *root = worker_root(tree, process);
    if (!root)
        return false;

    if (root->branch == process->branch) {
        Branch *branch = branch_new(tree);
        if (!branch)
            return false;
        branch->base = root->branch;
        branch_take(branch, root);
        branch_set_top(branch, root);
    }
    if (process != root)
        branch_take(root->branch, process);
    return true;
}

void tree_sort(Tree *tree)
{
    commands_gather(tree);
    masters_promote(tree);
    jobs_arrange(tree);
    if (!tree->unsorted)
        return;

    launchers_promote(tree);
    tree->unsorted = false;
    LIST_FOREACH(base, tree->branches)
        for (Process *process = base == base->base && !base->whole ? base->processes : NULL; process;)
            process = worker_split_off(tree, process) ? base->processes : process->next;
}
