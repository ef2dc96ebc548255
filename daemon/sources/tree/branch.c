/* Keeps the list of processes of each branch of a tree. A branch is one worker, or the leader. */
#include "sources/tree/tree.h"

#include "linux/file.h"

#define CHURN_PER_SECOND 8
#define CHURN_LASTS_USEC SECONDS(10)

Branch *branch_new(Tree *tree)
{
    Branch *branch = calloc(1, sizeof(Branch));
    if (!branch || workload_add_member(tree->workload, &branch->member) < 0) {
        free(branch);
        return NULL;
    }

    branch->tree = tree;
    branch->base = tree->leader ?: branch;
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
    string_pool_remove(&tree->strings, process->script);
    string_pool_remove(&tree->strings, process->subject);
    string_pool_remove(&tree->strings, process->command);
    free(process);
}

void branch_free(Member *member)
{
    Branch *branch = branch_of(member);
    branch->tree->backend->release(branch);
    LIST_FOREACH(process, branch->processes)
        process_free(process);

    LIST_REMOVE(branch->tree->branches, branch);
    if (member->worker.is_command)
        LIST_FOREACH(other, branch->tree->branches)
            other->base = other->base == branch ? branch->tree->leader : other->base;
    free(branch->survey.result);
    free(branch->oom_victim);
    free(branch->home);
    free(branch);
}

void branch_set_top(Branch *branch, Process *process)
{
    branch->top = process;
    branch->member.worker.pid = process->pid;
    branch->member.worker.born_usec = process->born_usec;
    if (process->parent == 0 || branch == branch->base)
        return;

    const Process *parent = tree_find(branch->tree, process->parent);
    branch->base = parent ? parent->branch->base : branch->base;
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
    process->script = process->subject = "";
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

static void churn_count(Tree *tree, const Process *top)
{
    uint64_t now = now_usec();
    if (now > top->born_usec + 2 * CHURN_WAIT_USEC)
        return;

    if (now > tree->brief_usec + SECONDS(1)) {
        tree->brief_usec = now;
        tree->n_brief = 0;
    }
    if (++tree->n_brief >= CHURN_PER_SECOND)
        tree->churn_until_usec = now + CHURN_LASTS_USEC;
}

void process_remove(Process *process)
{
    Tree *tree = process->branch->tree;
    if (process == process->branch->top && process->branch->member.worker.recycle.phase == PHASE_RUNNING)
        churn_count(tree, process);
    if (tree->process_gone)
        tree->process_gone(tree, process);

    Branch *branch = process->branch;
    if (!branch->oom_victim)
        branch->oom_victim = calloc(1, sizeof(OomVictim));
    if (branch->oom_victim)
        oom_victim_consider(branch->oom_victim, process);
    process_free(process);
}

const Process *branch_heaviest(const Branch *branch)
{
    const Process *heaviest = branch->top;
    LIST_FOREACH(process, branch->processes)
        if (!heaviest || process->weight > heaviest->weight)
            heaviest = process;
    return heaviest;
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
