/* Estimates of what a job will need, from its last run and from the other jobs of this one. */
#include "core/jobs/batch-internal.h"

#define MARGIN_KNOWN PERCENT(108)  /* the same job differs a little from run to run */
#define MARGIN_RECORD PERCENT(120) /* a new job may exceed the heaviest so far by more */
#define WORST_SHARE PERCENT(50)    /* of the capacity: any unknown job may take this, whatever came before */
#define TRUST_STEP 2               /* finished jobs for each further unknown, unfreezable job run at once */

/* A job that has outgrown all others may reach this multiple of its peak. The worst case caps the likely. */
#define OUTLIER_WORST 2
#define OUTLIER_LIKELY 3

/* Bounds on how long a job must not grow before it counts as settled. */
#define SETTLE_MIN_USEC MSEC(250)
#define SETTLE_MAX_USEC SECONDS(30)

static void peak_note(Batch *batch, uint64_t peak)
{
    /* Dropping every other peak keeps the distribution, and lets later jobs count for more. */
    if (batch->n_peaks == BATCH_PEAKS) {
        batch->n_peaks /= 2;
        for (size_t i = 0; i < batch->n_peaks; i++)
            batch->peaks[i] = batch->peaks[2 * i + 1];
    }

    size_t at = batch->n_peaks++;
    for (; at > 0 && batch->peaks[at - 1] > peak; at--)
        batch->peaks[at] = batch->peaks[at - 1];
    batch->peaks[at] = peak;
    batch->n_finished++;
}

static void job_clock_advance(Batch *batch, Worker *worker, uint64_t now_usec)
{
    BatchWorker *job = &worker->batch;
    if (job->seen_usec > 0 && !worker->want.frozen)
        job->run_usec += now_usec - job->seen_usec;

    if (worker->trend.grew_usec != job->seen_grew_usec) {
        /* The growth may have begun right after the last step, so the time since then is not a pause. */
        uint64_t rest_usec = less_by(job->run_usec - job->grew_run_usec, now_usec - job->seen_usec);
        if (worker->sample.weight >= worker->trend.peak)
            batch->pause_usec = MAX(batch->pause_usec, rest_usec);
        job->grew_run_usec = job->run_usec;
        job->seen_grew_usec = worker->trend.grew_usec;
    }
    job->seen_usec = now_usec;
}

void estimates_learn(Governor *governor)
{
    Batch *batch = &governor->batch;
    WORKER_FOREACH(worker, governor) {
        if (worker->is_leader)
            continue;
        if (!worker->sample.gone)
            job_clock_advance(batch, worker, governor->sample.now_usec);
        else if (!worker->batch.preempted && (worker->batch.has_request || !batch->uses_requests))
            peak_note(batch, worker->trend.peak);
        batch->record = MAX(batch->record, worker->trend.peak);
    }
}

static bool forecast_holds(Forecast forecast, uint64_t peak)
{
    return forecast.peak > 0 && !forecast.cut_short && peak <= share_of(forecast.peak, MARGIN_KNOWN) + MIB(1);
}

bool job_has_settled(const Governor *governor, const Worker *worker)
{
    const BatchWorker *job = &worker->batch;
    uint64_t wait_usec =
        MAX(MAX(SETTLE_MIN_USEC, job->grew_run_usec / 10), governor->batch.pause_usec * 3 / 2);
    if (worker->trend.peak < share_of(job->forecast.peak, PERCENT(90)) ||
        (job->forecast.peak == 0 && governor->policy->workers.max != UNLIMITED))
        wait_usec = NEVER;
    return job->run_usec - job->grew_run_usec >= MIN(wait_usec, SETTLE_MAX_USEC);
}

static uint64_t largest_finished(const Batch *batch)
{
    return batch->n_peaks > 0 ? batch->peaks[batch->n_peaks - 1] : 0;
}

uint64_t estimate_worst_unknown(const Governor *governor, uint64_t capacity)
{
    /* With a hard limit on each job, the worst case is known. */
    if (governor->policy->workers.max != UNLIMITED)
        return MIN(governor->policy->workers.max, capacity);

    const Batch *batch = &governor->batch;
    uint64_t worst = MAX(share_of(capacity, WORST_SHARE), share_of(batch->record, MARGIN_RECORD));

    uint64_t known_peak = largest_finished(batch);
    WORKER_FOREACH(worker, governor)
        if (worker_is_job(worker) && job_has_settled(governor, worker))
            known_peak = MAX(known_peak, worker->trend.peak);
    WORKER_FOREACH(worker, governor)
        if (worker_is_job(worker) && worker->trend.peak > share_of(known_peak, MARGIN_KNOWN) &&
            !forecast_holds(worker->batch.forecast, worker->trend.peak))
            worst = MAX(worst, OUTLIER_WORST * worker->trend.peak);
    return MIN(worst, capacity);
}

uint64_t estimate_worst(const JobBudget *budget, Forecast forecast, uint64_t peak)
{
    if (forecast_holds(forecast, peak))
        return MIN(share_of(forecast.peak, MARGIN_KNOWN) + MIB(1), budget->capacity);
    return MIN(MAX(budget->worst, 2 * forecast.peak), budget->capacity);
}

uint64_t estimate_likely(const Governor *governor, const JobBudget *budget, Forecast forecast, uint64_t peak)
{
    const Batch *batch = &governor->batch;
    uint64_t worst = estimate_worst(budget, forecast, peak);
    if (forecast_holds(forecast, peak))
        return MIN(forecast.peak, worst);
    if (forecast.cut_short)
        return worst;

    /* The median of the finished jobs that got at least this far. */
    size_t first = 0;
    while (first < batch->n_peaks && share_of(batch->peaks[first], MARGIN_KNOWN) < peak)
        first++;
    if (first < batch->n_peaks)
        return batch->peaks[first + (batch->n_peaks - 1 - first) / 2];

    uint64_t guess = MAX(OUTLIER_LIKELY * peak, budget->capacity / 4 / batch_slots_max(governor));
    return MIN(MIN(guess, worst), MAX(2 * OUTLIER_LIKELY * batch->record, budget->min_grant));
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
        estimate = MAX(estimate, OUTLIER_WORST * peak);
    return MIN(estimate, budget->capacity);
}
