/* Finds the jobs of a build or batch by structure, and names them. */
#include "sources/tree/tree.h"

/* By then a fork has set up its streams. One that calls exec has done so before that. */
#define STREAMS_SETTLED_USEC MSEC(20)
/* For this long it is compared with its siblings, whose streams may settle after its own. */
#define FEEDER_SEARCH_USEC SECONDS(1)

/* One of several jobs is split only if its parallel parts hold this much of the budget. */
#define SPLIT_SHARE (PERCENT(100) / 8)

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

/* Whether it runs two children side by side that are not one pipeline. */
static bool process_fans_out(const Process *process)
{
    unsigned n = 0;
    LIST_FOREACH(other, process->branch->processes)
        n += other->parent == process->pid && other->streams_usec > 0 && !other->exited &&
             !process_feeder(other);
    return n >= 2;
}

static uint64_t descendants_weight(const Process *process)
{
    uint64_t weight = 0;
    LIST_FOREACH(other, process->branch->processes) {
        const Process *at = process_parent(other);
        while (at && at != process)
            at = process_parent(at);
        weight += at ? other->weight : 0;
    }
    return weight;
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
        if (process->is_launcher || !process->known || process->exited ||
            (oldest && process_is_older(oldest, process)))
            continue;
        if (process_is_daemon(process) ||
            (process_fans_out(process) &&
             (branch == tree->leader || branch_is_only_job(branch) ||
              descendants_weight(process) >= share_of(tree->workload->governor.sample.budget, SPLIT_SHARE))))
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
