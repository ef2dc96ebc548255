/*
 * Where `run` restarts its command, each start is a worker, with its wrappers and helpers. If a master is
 * found in it, that stays there with its launchers, and only the master's workers get branches of their own.
 */
#include <unistd.h>

#include "linux/file.h"
#include "sources/tree/tree.h"

/* Any start of the command can replace any other, and no worker of a pool can. */
#define COMMAND_IDENTITY 1

int tree_add_command(Tree *tree, pid_t pid, Branch **ret)
{
    ProcStat stat;
    int r = proc_stat_read(pid, &stat);
    if (r < 0)
        return r;
    Branch *branch = branch_new(tree);
    Process *process = branch ? branch_add(branch, pid, getpid(), &stat) : NULL;
    if (!process)
        return -ENOMEM;

    branch->base = branch;
    branch->member.worker.is_command = true;
    branch->member.worker.identity = COMMAND_IDENTITY;
    branch_set_top(branch, process);
    tree->has_commands = tree->changed = true;

    /* Those that were found while no command ran go when this one does. */
    LIST_FOREACH(orphan, tree->leader->processes)
        branch_take(branch, orphan);
    *ret = branch;
    return 0;
}

/* The newest that is older than the orphan. If that is wrong, the orphan is ended one restart late. */
Branch *command_of_orphan(const Tree *tree, const ProcStat *stat)
{
    uint64_t born_usec = less_by(now_usec(), proc_age_usec(stat->start_ticks));
    Branch *oldest = NULL;
    LIST_FOREACH(branch, tree->branches) {
        const Worker *worker = &branch->member.worker;
        if (!worker->is_command || worker->sample.gone)
            continue;
        if (worker->born_usec <= born_usec + ticks_to_usec(1))
            return branch;
        oldest = branch;
    }
    return oldest;
}

void commands_gather(Tree *tree)
{
    if (!tree->has_commands)
        return;

    LIST_FOREACH(branch, tree->branches) {
        Branch *base = branch->base;
        if (!base->member.worker.is_command)
            continue;

        base->whole |= !base->top || worker_was_told(&base->member.worker);
        if (base->whole && branch != base && branch->processes)
            branch_dissolve(branch);
    }
}
