#include "cmd/run/jobs/forecasts.h"

#include <limits.h>
#include <unistd.h>

#include "cmd/run/jobs/peaks-file.h"

/* Until it is this heavy, a job that calls exec is known by its new command. */
#define WRAPPER_MAX MIB(4)

struct Forecasts {
    Workload *workload;
    bool loaded;
    char path[PATH_MAX]; /* of the peaks cache, or "" if there is none */
    Peaks known;
    Peaks learned;     /* in this run */
    Peaks unconfirmed; /* of jobs that ended as the run did, perhaps by an interrupt */

    /* The heaviest job is also kept under the command of `run`, as a guide to jobs that are new. */
    uint64_t run_key;
    Forecast heaviest;
};

static void cache_warn(Forecasts *forecasts, const Text *fault)
{
    Decision decision = { .action = ACTION_WARN, .reason = REASON_BAD_CACHE, .detail = text_string(fault) };
    workload_report(forecasts->workload, &decision, NULL);
}

static void cache_load(Forecasts *forecasts)
{
    Workload *workload = forecasts->workload;
    Text fault = TEXT_FIXED(PATH_MAX + 128);
    forecasts->loaded = true;
    if (!workload->policy->throttle.remember || peaks_file_path(forecasts->path, sizeof(forecasts->path)) < 0)
        return;
    if (peaks_file_read(forecasts->path, &forecasts->known, &fault) < 0)
        cache_warn(forecasts, &fault);

    Forecast heaviest = peaks_get(&forecasts->known, forecasts->run_key);
    Batch *batch = &workload->governor.batch;
    batch->record = MAX(batch->record, heaviest.cut_short ? 2 * heaviest.peak : heaviest.peak);
    batch->has_history = heaviest.peak > 0 && !heaviest.cut_short;
}

Forecast forecasts_get(Forecasts *forecasts, uint64_t key)
{
    if (!forecasts->loaded)
        cache_load(forecasts);
    return peaks_get(&forecasts->known, key);
}

uint64_t forecasts_heaviest(Forecasts *forecasts)
{
    return forecasts_get(forecasts, forecasts->run_key).peak;
}

static void outcome_keep(Forecasts *forecasts, Peaks *kept, uint64_t key, Forecast outcome)
{
    if (peaks_note(&forecasts->known, key, outcome) == 0)
        peaks_put(kept, key, peaks_get(&forecasts->known, key));
    if (outcome.peak > forecasts->heaviest.peak)
        forecasts->heaviest = outcome;
}

void forecasts_learn(Forecasts *forecasts, uint64_t key, Forecast outcome)
{
    outcome_keep(forecasts, &forecasts->learned, key, outcome);
}

/* The directory is the launcher's, since a job may change its own at any moment. */
static uint64_t branch_key(const Branch *branch)
{
    char link[64], directory[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%d/cwd", branch->top->parent);
    ssize_t n = readlink(link, directory, sizeof(directory));
    return hash_bytes(branch->member.command_hash, directory, (size_t)MAX(n, 0));
}

void forecasts_sample(Forecasts *forecasts)
{
    if (!policy_runs_jobs(forecasts->workload->policy))
        return;

    LIST_FOREACH(branch, tree_of(forecasts->workload)->branches) {
        Worker *worker = &branch->member.worker;
        BatchWorker *job = &worker->batch;
        uint64_t command = branch->member.command_hash;

        /* Until it calls exec, a fork has the command line of its parent. */
        if (worker->is_leader || job->has_request || !branch->top || branch->top->stat.forked ||
            command == 0 || command == job->key_command ||
            (job->key != 0 && worker->trend.peak > WRAPPER_MAX))
            continue;
        job->key_command = command;
        job->key = branch_key(branch);
        job->forecast = forecasts_get(forecasts, job->key);
    }
}

void forecasts_member_gone(Forecasts *forecasts, Member *member)
{
    const Worker *worker = &member->worker;
    const Branch *branch = branch_of(member);
    Forecast outcome = { worker->trend.peak,
                         .cut_short = worker->batch.preempted || branch->n_oom_kills > 0 };

    bool confirmed = outcome.cut_short || !forecasts->workload->governor.sample.watch_only;
    if (worker->batch.key != 0 && !branch->dissolved && worker->sample.gone)
        outcome_keep(forecasts, confirmed ? &forecasts->learned : &forecasts->unconfirmed, worker->batch.key,
                     outcome);
}

void forecasts_finish(Forecasts *forecasts, int status)
{
    Text fault = TEXT_FIXED(PATH_MAX + 128);
    if (status == 0)
        peaks_merge(&forecasts->learned, &forecasts->unconfirmed);
    if (forecasts->heaviest.peak > 0)
        forecasts_learn(forecasts, forecasts->run_key, forecasts->heaviest);
    if (forecasts->path[0] && forecasts->learned.newest &&
        peaks_file_update(forecasts->path, &forecasts->learned, &fault) < 0)
        cache_warn(forecasts, &fault);
}

void forecasts_free(Forecasts *forecasts)
{
    peaks_done(&forecasts->known);
    peaks_done(&forecasts->learned);
    peaks_done(&forecasts->unconfirmed);
    free(forecasts);
}

int forecasts_new(Launch *launch, Forecasts **ret)
{
    *ret = calloc(1, sizeof(Forecasts));
    if (!*ret)
        return -ENOMEM;

    (*ret)->run_key = ~peaks_key_here(launch->argv);
    (*ret)->workload = launch->workload;
    return 0;
}
