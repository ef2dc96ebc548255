#include "cmd/run/restart/instance.h"

#include "linux/file.h"

#define WRAPPER_WAIT_USEC SECONDS(3)

int instance_fork(Command *command, ChildHandler on_exit, void *userdata, Instance **ret)
{
    Instance *instance = calloc(1, sizeof(Instance));
    if (!instance)
        return -ENOMEM;
    instance->userdata = userdata;

    int r = ready_watch_open(&instance->ready, command->workload);
    if (r >= 0)
        r = instance->pid = command_fork(command, instance->ready.socket_name.text, on_exit, instance);
    if (r < 0) {
        instance_free(instance);
        return r;
    }
    *ret = instance;
    return 0;
}

int instance_add(Instance *instance, Tree *tree, const char *name)
{
    int r = tree_add_command(tree, instance->pid, &instance->branch);
    if (r < 0)
        return r;

    instance->ready.branch = instance->branch;
    string_copy(instance_worker(instance)->name, WORKER_NAME_SIZE, name);
    return 0;
}

void instance_free(Instance *instance)
{
    children_disown(&instance->ready.workload->engine->children, instance);
    ready_watch_close(&instance->ready);
    free(instance);
}

void instance_dismiss(Instance *instance)
{
    if (instance && instance->branch)
        recycle_dismiss(&instance->branch->tree->workload->governor, instance_worker(instance));
}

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

static void process_tell(Process *process, Outcome *outcome)
{
    process->told = true;
    if (process_send(process, outcome->signal) == 0)
        outcome_add(outcome, process->pid);
}

/* The server goes first, so that it can finish its work with its helpers and its wrappers still there. */
void instance_tell(Instance *instance, Outcome *outcome)
{
    Process *server = server_find(instance->branch);
    instance->is_told = true;
    if (server) {
        instance->server = server->pid;
        process_tell(server, outcome);
    }
}

/* A wrapper may have its own cleaning up to do. But one that starts the server again would never end. */
static bool wrapper_may_finish(Instance *instance, uint64_t grace_usec)
{
    uint64_t now = now_usec();
    if (instance->wrapper_usec == 0)
        instance->wrapper_usec = now + MIN(WRAPPER_WAIT_USEC, grace_usec / 4);
    if (now < instance->wrapper_usec)
        tree_measure_again(instance->branch->tree, instance->wrapper_usec - now);
    return now < instance->wrapper_usec;
}

void instance_tell_leftovers(Instance *instance)
{
    Branch *command = instance->branch;
    Workload *workload = command->tree->workload;
    const Process *awaited = tree_find(command->tree, instance->server);
    if (command->killed || (awaited && awaited->told))
        return;

    Outcome outcome = { .signal = workload->policy->recycle.signal };
    LIST_FOREACH(process, command->processes)
        if (!process->told && process->known && !process_parent(process) &&
            !(process->pid == instance->pid &&
              wrapper_may_finish(instance, workload->policy->recycle.grace_usec)))
            process_tell(process, &outcome);

    Worker *worker = &command->member.worker;
    Decision decision = { ACTION_KILL, REASON_LEFT_BEHIND, worker,
                          worker->pid, worker->name,       .bytes = worker->sample.weight };
    if (outcome.n_pids > 0)
        workload_report(workload, &decision, &outcome);
}
