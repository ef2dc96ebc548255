/* Keeps the list of processes of each branch of a tree. A branch is one worker, or the leader. */
#include "sources/tree/tree.h"

#include "linux/file.h"

#define OOM_VICTIM_HOLDS_USEC SECONDS(1)

Branch *branch_new(Tree *tree)
{
    Branch *branch = calloc(1, sizeof(Branch));
    if (!branch || workload_add_member(tree->workload, &branch->member) < 0) {
        free(branch);
        return NULL;
    }

    branch->tree = tree;
    branch->member.worker.born_usec = now_usec();
    LIST_PREPEND(tree->branches, branch);
    return branch;
}

static void process_unlink(Process *process)
{
    Branch *branch = process->branch;
    LIST_REMOVE(branch->processes, process);
    if (branch->top == process) {
        branch->top = NULL;
        branch->top_exit = sd_event_source_disable_unref(branch->top_exit);
        branch->member.worker.command = NULL;
    }
}

static void process_free(Process *process)
{
    Tree *tree = process->branch->tree;
    process_unlink(process);
    map_remove(&tree->processes, (uint64_t)process->pid);
    guardian_remove(tree->workload->engine->guardian, process->stop_undo_id);
    free(process->command);
    free(process);
}

void branch_free(Member *member)
{
    Branch *branch = branch_of(member);
    branch->tree->backend->release(branch);
    LIST_FOREACH(process, branch->processes)
        process_free(process);

    LIST_REMOVE(branch->tree->branches, branch);
    free(branch->home);
    free(branch);
}

void branch_set_top(Branch *branch, Process *process)
{
    branch->top = process;
    branch->member.worker.pid = process->pid;
    branch->member.worker.born_usec = process->born_usec;
    if (process->parent > 0 && branch != branch->tree->leader)
        branch->tree->master = process->parent;
}

Process *branch_add(Branch *branch, pid_t pid, pid_t parent, const ProcStat *stat)
{
    Process *process = calloc(1, sizeof(Process));
    if (!process || map_put(&branch->tree->processes, (uint64_t)pid, process) < 0) {
        free(process);
        branch->tree->rescan = true;
        return NULL;
    }

    process->branch = branch;
    process->pid = pid;
    process->parent = parent;
    process->born_usec = less_by(now_usec(), stat ? proc_age_usec(stat->start_ticks) : 0);
    LIST_PREPEND(branch->processes, process);
    if (stat)
        process_take_stat(process, stat);
    return process;
}

void branch_take(Branch *branch, Process *process)
{
    process_unlink(process);
    process->branch = branch;
    process->placed = false;
    LIST_PREPEND(branch->processes, process);
}

static void oom_victim_note(Branch *branch, const Process *process)
{
    uint64_t now = now_usec();
    bool likelier = process->killed != branch->oom_victim.killed
                        ? process->killed
                        : process->weight > branch->oom_victim.weight;
    if (!likelier && now < branch->oom_victim.usec + OOM_VICTIM_HOLDS_USEC)
        return;

    branch->oom_victim.pid = process->pid;
    branch->oom_victim.weight = process->weight;
    branch->oom_victim.killed = process->killed;
    branch->oom_victim.usec = now;
    string_copy(branch->oom_victim.name, sizeof(branch->oom_victim.name),
                process->known ? process->name : "unknown");
}

void process_remove(Process *process)
{
    Tree *tree = process->branch->tree;
    if (tree->process_gone)
        tree->process_gone(tree, process);
    oom_victim_note(process->branch, process);
    process_free(process);
}

WorkerWant branch_want(const Branch *branch)
{
    const Governor *governor = &branch->tree->workload->governor;
    WorkerWant want = branch->member.worker.want;
    want.frozen &= !governor->sample.watch_only && !governor_observes(governor);
    return want;
}

void branch_set_stopped(Branch *branch, bool stopped)
{
    LIST_FOREACH(process, branch->processes)
        process_set_stopped(process, stopped);
}
