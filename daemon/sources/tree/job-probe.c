/* Reads, on a thread, what a job waits for and who may wait for it. */
#include "sources/tree/tree.h"

#define PROBE_INTERVAL_USEC MSEC(100)
#define PROBE_PROCESSES_MAX 32

typedef struct ProbeTask {
    ThreadTask task; /* owned by the member */
    pid_t top, parent;
    pid_t pids[PROBE_PROCESSES_MAX];
    size_t n_pids;
    bool is_blocked, has_peer;
} ProbeTask;

static void probe_work(ThreadTask *task)
{
    ProbeTask *probe = CONTAINER_OF(task, ProbeTask, task);
    probe->has_peer = probe->parent > 0 && proc_has_peer(probe->top, probe->parent);
    ARRAY_FOREACH(pid, probe->pids, probe->n_pids) {
        Traits traits;
        traits_read(*pid, &(Map){ 0 }, &traits);
        probe->is_blocked &= traits.is_blocked;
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
}

static void probe_start(Branch *branch)
{
    _cleanup_free_ ProbeTask *task = calloc(1, sizeof(ProbeTask));
    if (!task)
        return;

    task->task = (ThreadTask){ .work = probe_work, .done = probe_done, .owner = &branch->member };
    if (branch->member.worker.want.frozen) {
        task->top = branch->top ? branch->top->pid : 0;
        task->parent = branch->top ? branch->top->parent : 0;
    } else {
        LIST_FOREACH(process, branch->processes)
            if (task->n_pids < PROBE_PROCESSES_MAX)
                task->pids[task->n_pids++] = process->pid;
        task->is_blocked = task->n_pids < PROBE_PROCESSES_MAX;
    }

    branch->probe.usec = tree_now(branch->tree);
    branch->probe.is_reading = thread_pool_submit(branch->tree->workload->engine->threads, &task->task) == 0;
    if (branch->probe.is_reading)
        task = NULL;
}

void job_probe(Branch *branch, WorkerSample *sample)
{
    Probe *probe = &branch->probe;
    if (!branch->member.worker.want.probe)
        probe->is_blocked = probe->has_peer = false;
    else if (!probe->is_reading && tree_now(branch->tree) >= probe->usec + PROBE_INTERVAL_USEC)
        probe_start(branch);

    sample->is_blocked = probe->is_blocked;
    sample->has_peer = probe->has_peer;
}
