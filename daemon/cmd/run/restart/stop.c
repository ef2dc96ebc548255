#include "cmd/run/restart/stop.h"

static bool process_has_workers(const Process *process)
{
    LIST_FOREACH(branch, process->branch->tree->branches)
        if (branch->top && branch->top->parent == process->pid)
            return true;
    return false;
}

/* The outermost process above the heaviest that is more than a wrapper: a shell passes no signal on. */
static Process *server_find(const Branch *command)
{
    const Process *heaviest = branch_heaviest(command);
    Process *server = heaviest ? tree_find(command->tree, heaviest->pid) : NULL;
    for (Process *at = server; at; at = process_parent(at))
        if (at->weight >= WRAPPER_BYTES || process_has_workers(at))
            server = at;
    return server;
}

static int process_tell(Process *process, Outcome *outcome)
{
    int r = process ? process_send(process, outcome->signal) : -ESRCH;
    if (process)
        process->told = true;
    if (r == 0)
        outcome_add(outcome, process->pid);
    return r;
}

int server_tell(Branch *command, Outcome *outcome)
{
    return process_tell(server_find(command), outcome);
}

void leftovers_tell(Branch *command, pid_t server)
{
    Workload *workload = command->tree->workload;
    const Process *awaited = tree_find(command->tree, server);
    if (command->killed || (awaited && awaited->told))
        return;

    Outcome outcome = { .signal = workload->policy->recycle.signal };
    LIST_FOREACH(process, command->processes)
        if (!process->told && process->known && !process_parent(process))
            process_tell(process, &outcome);

    Worker *worker = &command->member.worker;
    Decision decision = { ACTION_KILL, REASON_LEFT_BEHIND, worker,
                          worker->pid, worker->name,       .bytes = worker->sample.weight };
    if (outcome.n_pids > 0)
        workload_report(workload, &decision, &outcome);
}
