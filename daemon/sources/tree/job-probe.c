/* Reads, on a thread, what a job waits for and who may wait for it. */
#include "sources/tree/tree.h"

#define PROBE_INTERVAL_USEC MSEC(100)
#define PROBE_PROCESSES_MAX 32

typedef struct ProbeTask {
    ThreadTask task; /* owned by the member */
    pid_t top, parent;
    pid_t pids[PROBE_PROCESSES_MAX];
    size_t n_pids;
    bool is_frozen;
    bool is_blocked, has_peer, listens;
} ProbeTask;

static void probe_work(ThreadTask *task)
{
    ProbeTask *probe = CONTAINER_OF(task, ProbeTask, task);
    _cleanup_(map_done) Map listening = { 0 };
    if (probe->is_frozen && probe->parent > 0) {
        probe->has_peer = proc_has_peer(probe->top, probe->parent);
        listening_read(probe->top, &listening);
    }

    probe->is_blocked = !probe->is_frozen && probe->n_pids < PROBE_PROCESSES_MAX;
    ARRAY_FOREACH(pid, probe->pids, probe->n_pids) {
        Traits traits;
        traits_read(*pid, &listening, &traits);
        probe->is_blocked &= traits.is_blocked;
        probe->listens |= traits.n_listeners > 0;
    }
}

static void probe_done(ThreadTask *task)
{
    _cleanup_free_ ProbeTask *done = CONTAINER_OF(task, ProbeTask, task);
    if (!task->owner)
        return;

    Probe *probe = &branch_of(task->owner)->probe;
    probe->is_reading = false;
    probe->is_blocked = done->is_blocked;
    probe->has_peer = done->has_peer;
    probe->listens = done->listens;
}

static void probe_start(Branch *branch)
{
    _cleanup_free_ ProbeTask *task = calloc(1, sizeof(ProbeTask));
    if (!task)
        return;

    task->task = (ThreadTask){ .work = probe_work, .done = probe_done, .owner = &branch->member };
    task->is_frozen = branch->member.worker.want.frozen;
    task->top = branch->top ? branch->top->pid : 0;
    task->parent = branch->top ? branch->top->parent : 0;
    LIST_FOREACH(process, branch->processes)
        if (task->n_pids < PROBE_PROCESSES_MAX)
            task->pids[task->n_pids++] = process->pid;

    branch->probe.usec = tree_now(branch->tree);
    branch->probe.is_reading = thread_pool_submit(branch->tree->workload->engine->threads, &task->task) == 0;
    if (branch->probe.is_reading)
        task = NULL;
}

void job_probe(Branch *branch, WorkerSample *sample)
{
    Probe *probe = &branch->probe;
    if (!branch->member.worker.want.probe)
        probe->is_blocked = probe->has_peer = probe->listens = false;
    else if (!probe->is_reading && tree_now(branch->tree) >= probe->usec + PROBE_INTERVAL_USEC)
        probe_start(branch);

    sample->is_blocked = probe->is_blocked;
    sample->has_peer = probe->has_peer;
    sample->listens = probe->listens;
}
