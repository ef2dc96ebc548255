/* Finds the jobs of a build or batch by structure, names them, and probes what they wait for. */
#include "sources/tree/tree.h"

/* By then a fork has set up its streams. One that calls exec has done so before that. */
#define STREAMS_SETTLED_USEC MSEC(20)
/* For this long it is compared with its siblings, whose streams may settle after its own. */
#define FEEDER_SEARCH_USEC SECONDS(1)

/* One of several jobs is split only if its parallel parts hold this much of the budget. */
#define SPLIT_SHARE (PERCENT(100) / 8)

#define PROBE_INTERVAL_USEC MSEC(100)
#define PROBE_PROCESSES_MAX 32

/* An inherited pipe says nothing about a pipeline, unless the parent itself writes what the child reads. */
static void streams_refresh(Process *process, const Process *parent)
{
    Tree *tree = process->branch->tree;
    uint64_t settled_usec = process->stat.forked ? process->born_usec + STREAMS_SETTLED_USEC : 0;
    if (tree_now(tree) < settled_usec) {
        tree_measure_again(tree, settled_usec - tree_now(tree));
        return;
    }

    Streams own = streams_read(process->pid), inherited = streams_read(parent->pid);
    process->streams = (Streams){
        .input = own.input == inherited.input ? 0 : own.input,
        .output = streams_write_to(&inherited, own.output) ? 0 : own.output,
        .errors = streams_write_to(&inherited, own.errors) ? 0 : own.errors,
    };
    process->streams_usec = tree_now(tree);
    if (streams_write_to(&inherited, process->streams.input))
        process->feeder = parent->pid;
}

static void feeder_find(Process *process)
{
    LIST_FOREACH(branch, process->branch->tree->branches)
        LIST_FOREACH(other, branch->processes)
            if (other->parent == process->parent && other->streams_usec > 0 &&
                streams_write_to(&other->streams, process->streams.input) && process_is_older(other, process))
                process->feeder = other->pid;
}

/* The stages of a pipeline wait for each other, so none can be frozen alone. */
static void pipelines_join(Tree *tree)
{
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (process->streams_usec == 0 && process_parent(process))
                streams_refresh(process, process_parent(process));

    LIST_FOREACH(branch, tree->branches) {
        LIST_FOREACH(process, branch->processes)
            if (process->feeder == 0 && process->streams.input > 0 &&
                tree_now(tree) < process->streams_usec + FEEDER_SEARCH_USEC)
                feeder_find(process);

        const Process *top = branch == tree->leader || branch->whole ? NULL : branch->top;
        if (top && process_feeder(top) && !branch->member.worker.batch.has_request)
            branch_dissolve(branch);
    }
}

/* A process that has left both its parent and its session is there to serve others, as sccache's server is.
 */
static bool process_is_daemon(const Process *process)
{
    const Process *leader = process->branch->tree->leader->top;
    return leader && process != process->branch->top && process->stat.session != leader->stat.session &&
           process->stat.ppid == leader->stat.ppid && !process_parent(process);
}

/* Whether it runs two children side by side that are not one pipeline. Adds up what is below it. */
static bool process_fans_out(const Process *process, uint64_t *ret_weight)
{
    unsigned n = 0;
    *ret_weight = 0;
    LIST_FOREACH(other, process->branch->processes) {
        n += other->parent == process->pid && other->streams_usec > 0 && !other->exited &&
             !process_feeder(other);

        const Process *at = process_parent(other);
        while (at && at != process)
            at = process_parent(at);
        *ret_weight += at ? other->weight : 0;
    }
    return n >= 2;
}

static bool branch_is_only_job(const Branch *branch)
{
    LIST_FOREACH(other, branch->tree->branches)
        if (other != branch && other != branch->tree->leader && other->processes)
            return false;
    return true;
}

/* A launcher is never frozen. So a test worker with two small helpers had better stay one job. */
static Process *launcher_find(const Branch *branch)
{
    const Tree *tree = branch->tree;
    Process *oldest = NULL;
    LIST_FOREACH(process, branch->processes) {
        uint64_t weight;
        if (process->is_launcher || !process->known || process->exited ||
            (oldest && process_is_older(oldest, process)))
            continue;
        if (process_is_daemon(process) ||
            (process_fans_out(process, &weight) &&
             (branch == tree->leader || branch_is_only_job(branch) ||
              weight >= share_of(tree->workload->governor.sample.budget, SPLIT_SHARE))))
            oldest = process;
    }
    return oldest;
}

void jobs_arrange(Tree *tree)
{
    const Policy *policy = tree->workload->policy;
    if (!policy_runs_jobs(policy) || policy->workers.command || tree->leader->member.worker.pid == 0)
        return;

    pipelines_join(tree);
    LIST_FOREACH(branch, tree->branches) {
        Process *launcher = branch->whole ? NULL : launcher_find(branch);
        if (launcher)
            tree_promote(tree, launcher);
    }
}

void job_identify(Branch *branch)
{
    Worker *worker = &branch->member.worker;
    const Process *heaviest = branch_heaviest(branch);
    if (!heaviest->known)
        return;

    /* A compiler's driver names the source file, where its helpers name temporary ones. */
    const char *subject = "";
    for (const Process *at = heaviest; at && at->branch == branch; at = process_parent(at))
        subject = at->subject[0] ? at->subject : subject;
    process_describe(heaviest, subject, worker->name);

    if (heaviest->weight >= worker->trend.peak / 2)
        worker->batch.kind =
            hash_bytes(hash_string(heaviest->name), heaviest->script, strlen(heaviest->script));
}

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
