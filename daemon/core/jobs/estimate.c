/* Estimates of what a job will need, from its last run and from the other jobs of this one. */
#include "core/jobs/batch-internal.h"

#define MARGIN_KNOWN PERCENT(108) /* the same job differs a little from run to run */
#define AT_PEAK PERCENT(98)
#define MARGIN_RECORD PERCENT(120) /* a new job may exceed the heaviest so far by more */
#define MARGIN_FIRST PERCENT(130)  /* and by this as well, divided by the number of large jobs so far */
#define TRUST_STEP 2               /* finished jobs for each further unknown, unfreezable job run at once */
#define OUTLIER_FACTOR 2 /* a job that has outgrown all others may reach this multiple of its peak */

/* Shares of the capacity that an unknown job may take: whatever came before, and before much is known. */
#define WORST_SHARE_MIN PERCENT(50)
#define WORST_SHARE_MAX PERCENT(87)
#define SURPRISE_MAX GIB(4) /* larger jobs are too rare to keep more than WORST_SHARE_MIN for */

/* A job above this tells how large jobs get, where a smaller one does not. */
#define LARGE_SHARE PERCENT(20)
#define ALIKE PERCENT(105) /* of the smallest peak */
#define ENOUGH_JOBS 64     /* after so many small jobs, no large one is expected */
#define ENOUGH_OF_KIND 4   /* to tell how large their like get */

/* Bounds on how long a job must not grow before it counts as resting. */
#define REST_MIN_USEC MSEC(110)
#define REST_MAX_USEC SECONDS(30)

/* A resting job may yet reach this share of its weight at its first rest, and REGROWTH_LATER at a later one.
 */
#define REGROWTH_FIRST PERCENT(275)
#define REGROWTH_LATER PERCENT(130)
#define REGROWTH_TELLS PERCENT(3) /* of the budget: how a job grows below this says nothing of others */

static void peak_note(Batch *batch, FinishedJob job)
{
    /* Dropping every other peak keeps the distribution, and lets later jobs count for more. */
    if (batch->n_peaks == BATCH_PEAKS) {
        batch->n_peaks /= 2;
        for (size_t i = 0; i < batch->n_peaks; i++)
            batch->peaks[i] = batch->peaks[2 * i + 1];
    }

    size_t at = batch->n_peaks++;
    for (; at > 0 && batch->peaks[at - 1].peak > job.peak; at--)
        batch->peaks[at] = batch->peaks[at - 1];
    batch->peaks[at] = job;
    batch->n_finished++;
}

static void job_clock_advance(Worker *worker, uint64_t now_usec)
{
    BatchWorker *job = &worker->batch;

    /* A job that waits for a CPU does not grow either, but is far from resting. */
    uint64_t cpu_usec =
        worker->sample.runnable ? less_by(worker->sample.cpu_usec, job->seen_cpu_usec) : NEVER;
    if (job->seen_usec > 0 && !worker->want.frozen)
        job->run_usec += MIN(now_usec - job->seen_usec, cpu_usec);
    job->seen_cpu_usec = worker->sample.cpu_usec;
    if (now_usec - job->seen_usec <= REACTION_USEC)
        job->jump = MAX(job->jump, less_by(worker->sample.weight, job->seen_weight));
    job->seen_usec = now_usec;
    job->seen_weight = worker->sample.weight;

    if (worker->trend.grew_usec != job->seen_grew_usec) {
        job->grew_run_usec = job->run_usec;
        job->seen_grew_usec = worker->trend.grew_usec;
    }
}

static void job_rest_track(Governor *governor, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    Batch *batch = &governor->batch;
    uint64_t peak = worker->trend.peak;
    if (job->rest_peak > 0 && peak > share_of(governor->sample.budget, REGROWTH_TELLS))
        batch->regrowth = MAX(batch->regrowth, MIN(peak * PERCENT(100) / job->rest_peak, PERCENT(100 * 100)));

    job->rests =
        job->run_usec - job->grew_run_usec >= CLAMP(job->grew_run_usec / 10, REST_MIN_USEC, REST_MAX_USEC);
    if (job->rests && peak >= share_of(job->rest_peak, REGROWTH_FIRST))
        job->rest_peak = peak;
    else if (job->rests)
        job->rest_peak = MAX(job->rest_peak, peak / REGROWTH_FIRST * REGROWTH_LATER);
}

void estimates_learn(Governor *governor)
{
    Batch *batch = &governor->batch;
    WORKER_FOREACH(worker, governor) {
        const BatchWorker *job = &worker->batch;
        if (worker->is_leader)
            continue;

        if (!worker->sample.gone) {
            job_clock_advance(worker, governor->sample.now_usec);
            job_rest_track(governor, worker);
        } else if (!worker->sample.dissolved && !job->preempted &&
                   (job->has_request || !batch->uses_requests)) {
            peak_note(batch, (FinishedJob){ worker->trend.peak, job->kind });
        }
        batch->record = MAX(batch->record, worker->trend.peak);
    }
}

static bool forecast_holds(Forecast forecast, uint64_t peak)
{
    return forecast.peak > 0 && !forecast.cut_short && peak <= share_of(forecast.peak, MARGIN_KNOWN) + MIB(1);
}

static uint64_t largest_finished(const Batch *batch)
{
    return batch->n_peaks > 0 ? batch->peaks[batch->n_peaks - 1].peak : 0;
}

/* The index of the first finished job that got about this far. */
static size_t peaks_find(const Batch *batch, uint64_t peak)
{
    size_t first = 0;
    while (first < batch->n_peaks && share_of(batch->peaks[first].peak, MARGIN_KNOWN) < peak)
        first++;
    return first;
}

/* How far the next job may exceed those so far: the less, the more of them there were, and the more alike. */
static uint64_t surprise_max(const Batch *batch, uint64_t capacity)
{
    size_t first = peaks_find(batch, share_of(capacity, LARGE_SHARE)), n_large = batch->n_peaks - first;
    uint64_t largest = largest_finished(batch);
    size_t least = n_large > 0 ? first : 0;
    bool are_alike =
        batch->n_peaks - least >= ENOUGH_OF_KIND && largest <= share_of(batch->peaks[least].peak, ALIKE);

    if (are_alike || batch->has_history || (n_large == 0 && batch->n_finished >= ENOUGH_JOBS))
        return 0;
    return n_large > 0 ? share_of(largest, MARGIN_RECORD) + share_of(largest, MARGIN_FIRST) / n_large
                       : UNLIMITED;
}

uint64_t estimate_worst_unknown(const Governor *governor, uint64_t capacity)
{
    /* With a hard limit on each job, the worst case is known. */
    if (governor->policy->workers.max != UNLIMITED)
        return MIN(governor->policy->workers.max, capacity);

    const Batch *batch = &governor->batch;
    uint64_t surprise =
        MIN(surprise_max(batch, capacity), MIN(share_of(capacity, WORST_SHARE_MAX), SURPRISE_MAX));
    uint64_t worst = MAX(share_of(capacity, WORST_SHARE_MIN), share_of(batch->record, MARGIN_RECORD));
    return MIN(MAX(worst, surprise), capacity);
}

static uint64_t estimate_worst(const JobBudget *budget, Forecast forecast, uint64_t peak)
{
    if (forecast_holds(forecast, peak))
        return MIN(share_of(forecast.peak, MARGIN_KNOWN) + MIB(1), budget->capacity);
    return MIN(MAX(budget->worst, 2 * forecast.peak), budget->capacity);
}

/* The median of the finished jobs that got at least this far, of its own kind if there are any. */
static uint64_t estimate_likely(const Governor *governor, const JobBudget *budget, uint64_t kind,
                                uint64_t peak)
{
    const Batch *batch = &governor->batch;
    size_t first = peaks_find(batch, peak), n = 0, alike[BATCH_PEAKS];
    for (size_t i = first; i < batch->n_peaks; i++)
        if (batch->peaks[i].kind == kind)
            alike[n++] = i;
    if (first < batch->n_peaks)
        return batch->peaks[n > 0 ? alike[(n - 1) / 2] : first + (batch->n_peaks - 1 - first) / 2].peak;

    uint64_t guess = MAX(peak + peak / 2, budget->capacity / 4 / batch_slots_max(governor));
    return MIN(guess, MAX(6 * batch->record, budget->min_grant));
}

/* If the large jobs are all of other kinds, as links among compiles, the most that one of this kind takes. */
static uint64_t kind_bound(const Governor *governor, const JobBudget *budget, uint64_t kind)
{
    const Batch *batch = &governor->batch;
    uint64_t own = 0, other = 0, large = share_of(budget->capacity, LARGE_SHARE);
    size_t n = 0;
    ARRAY_FOREACH(job, batch->peaks, batch->n_peaks) {
        n += job->kind == kind;
        *(job->kind == kind ? &own : &other) = job->peak;
    }

    uint64_t bound = OUTLIER_FACTOR * own;
    WORKER_FOREACH(worker, governor) {
        if (worker_is_job(worker) && worker->batch.kind == kind && worker->trend.peak >= bound)
            return 0;
        if (worker_is_job(worker) && worker->batch.kind != kind)
            other = MAX(other, worker->trend.peak);
    }
    return kind != 0 && n >= ENOUGH_OF_KIND && own < large && other >= large ? bound : 0;
}

Estimate estimate_job(const Governor *governor, const JobBudget *budget, const BatchWorker *job,
                      uint64_t peak)
{
    const Batch *batch = &governor->batch;
    uint64_t worst = estimate_worst(budget, job->forecast, peak);
    /* A known job that rests at its peak needs no margin. */
    if (forecast_holds(job->forecast, peak) && job->rests && peak >= share_of(job->forecast.peak, AT_PEAK))
        return (Estimate){ peak, peak };
    if (forecast_holds(job->forecast, peak))
        return (Estimate){ worst, MIN(job->forecast.peak, worst) };
    if (job->forecast.cut_short)
        return (Estimate){ worst, worst };

    uint64_t by_rest = share_of(job->rest_peak, (unsigned)MAX(batch->regrowth, REGROWTH_FIRST)),
             by_kind = kind_bound(governor, budget, job->kind);
    bool has_rested = peak < by_rest && governor->policy->workers.max == UNLIMITED;
    worst = has_rested ? MIN(worst, by_rest) : worst;
    worst = peak < by_kind ? MIN(worst, by_kind) : worst;
    return (Estimate){ worst,
                       MIN(has_rested ? peak : estimate_likely(governor, budget, job->kind, peak), worst) };
}

uint64_t estimate_unheld(const Governor *governor, const JobBudget *budget, Forecast forecast, uint64_t peak)
{
    if (forecast_holds(forecast, peak) || forecast.cut_short)
        return estimate_worst(budget, forecast, peak);

    if (governor->policy->workers.max != UNLIMITED)
        return budget->worst;

    /* The first unknown jobs run alone, and each gets a smaller share of the capacity as more finish. */
    const Batch *batch = &governor->batch;
    uint64_t estimate =
        MAX(budget->capacity / (1 + batch->n_finished / TRUST_STEP), share_of(batch->record, MARGIN_RECORD));
    if (peak > share_of(largest_finished(batch), MARGIN_KNOWN))
        estimate = MAX(estimate, OUTLIER_FACTOR * peak);
    return MIN(estimate, budget->capacity);
}
