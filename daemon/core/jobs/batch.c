/*
 * A frozen job keeps its memory, so freezing too late leaves every job short and none able to finish. The
 * banker's algorithm avoids that, here with estimated needs. Jobs are taken in order of remaining need, and
 * each may grow only into memory that no job before it can need, or that those will free as they end.
 */
#include "core/jobs/batch-internal.h"

#define POLL_MIN_USEC MSEC(10)      /* bounds the CPU cost of polling */
#define POLL_WAITING_USEC MSEC(100) /* while a job waits, so that it starts soon after there is room */
#define POLL_MAX_USEC MSEC(250)
#define BURST_RATE GIB(1)   /* bytes a second: without memory.high, polling must catch a job this fast */
#define HIGH_MIN_BATCHES 64 /* see room_widen() */

#define HELPS_DIVISOR 16

/* The share of a job's likely need that must be spare. Other jobs end as it grows, and free the rest. */
#define FIT_KNOWN PERCENT(45)
#define FIT_GUESSED PERCENT(66)

unsigned batch_slots_max(const Governor *governor)
{
    const Policy *policy = governor->policy;
    unsigned max = policy->throttle.max > 0 ? policy->throttle.max : governor->sample.n_cpus;
    return MAX(MAX(max, policy->throttle.min), 1);
}

static JobBudget job_budget_open(const Governor *governor)
{
    const Sample *sample = &governor->sample;

    /* Use the lower threshold under pressure, to leave room for files, and to freeze before any recycle. */
    bool early = governor->pressure.sustained || governor->policy->recycle.method != RECYCLE_NONE;
    uint64_t threshold = early ? governor->action_threshold : share_of(sample->budget, THRESHOLD_HOLD);
    threshold = MIN(threshold, GIB(1) << 20);
    if (sample->host_shortfall > 0)
        threshold = MIN(threshold, less_by(sample->used, sample->host_shortfall));

    uint64_t resident = 0;
    WORKER_FOREACH(worker, governor)
        if (worker_is_job(worker))
            resident += worker->sample.resident;

    JobBudget budget = { .capacity = less_by(threshold, less_by(sample->used, resident)) };
    budget.min_grant = MAX(budget.capacity / 256, charge_batches(governor, 2));
    budget.hard_free = less_by(share_of(governor_hard_limit(governor), THRESHOLD_KILL), sample->used);
    budget.worst = estimate_worst_unknown(governor, budget.capacity);
    budget.free = budget.returned = budget.slack = budget.spare = less_by(threshold, sample->used);
    return budget;
}

static bool job_rests(const Worker *worker)
{
    const BatchWorker *job = &worker->batch;
    bool is_due = job->freeze_at_weight > 0 && worker->sample.weight >= job->freeze_at_weight;
    return job->rests && !worker->want.frozen && !is_due;
}

static void job_estimate(const Governor *governor, const JobBudget *budget, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    uint64_t peak = worker->trend.peak, resident = worker->sample.resident;
    bool can_freeze = job_can_freeze(governor, worker);

    job->need = job->likely = 0;
    if (job->preempted || worker->recycle.phase != PHASE_RUNNING)
        return;

    if (!can_freeze && job->has_request && !worker->sample.top_gone) {
        job->need = job->likely = less_by(estimate_unheld(governor, budget, job->forecast, peak), resident);
    } else if (can_freeze) {
        Estimate estimate = estimate_job(governor, budget, job, peak);
        job->need = MAX(less_by(estimate.worst, resident), job_rests(worker) ? 0 : budget->min_grant);
        job->likely = MIN(less_by(estimate.likely, resident), job->need);
    }
}

/* Jobs that cannot be frozen come first, since nothing stops them from taking what they need. */
static bool job_comes_before(const Governor *governor, const Worker *a, const Worker *b)
{
    if (job_can_freeze(governor, a) != job_can_freeze(governor, b))
        return job_can_freeze(governor, b);
    if (a->batch.need != b->batch.need)
        return a->batch.need < b->batch.need;
    return a->born_usec < b->born_usec;
}

/* Insertion sort: the order changes little from step to step, and it allocates nothing. */
static void jobs_sort(Governor *governor)
{
    Worker **workers = governor->workers;
    for (size_t i = 1; i < governor->n_workers; i++) {
        Worker *worker = workers[i];
        size_t at = i;
        for (; at > 0 && job_comes_before(governor, worker, workers[at - 1]); at--) {
            workers[at] = workers[at - 1];
            workers[at]->index = at;
        }
        workers[at] = worker;
        worker->index = at;
    }
}

/* Freezing enforces only an explicit throttle.max, and only where jobserver tokens do not. */
static bool jobs_are_too_many(const Governor *governor, const JobBudget *budget)
{
    const Policy *policy = governor->policy;
    return policy->throttle.max > 0 && budget->n_running >= batch_slots_max(governor) &&
           (policy->throttle.method == THROTTLE_FREEZE || governor->batch.pool_ignored);
}

/* `stride` is how much the job may grow before a freeze can take effect. The first job may take all that is
 * free. */
static bool job_fits(const Governor *governor, const JobBudget *budget, const Worker *worker, uint64_t stride,
                     bool is_first)
{
    const BatchWorker *job = &worker->batch;
    if (job->need == 0)
        return true;

    /* A known job that has hardly begun loses nothing by waiting until it fits. */
    bool fits_likely =
        budget->spare >= share_of(job->likely, job->forecast.peak > 0 ? FIT_KNOWN : FIT_GUESSED);
    if (job->forecast.peak > 0 && worker->sample.resident < job->likely / 8 && !fits_likely)
        return false;

    /* Thawing takes more room than running on, so that no job flaps, or overshoots between two polls. */
    bool frozen = job->frozen_usec > 0;
    uint64_t burst = governor->sample.enforced ? 0 : BURST_RATE / (SECONDS(1) / (2 * POLL_MIN_USEC));
    uint64_t min = MIN(frozen ? MAX(3 * stride, MIN(burst, job->likely)) : stride, job->need);
    if (is_first)
        return budget->free >= min;

    /* A job that would get only halfway holds memory that others could finish in. */
    return budget->slack >= min && (fits_likely || !frozen);
}

static void job_run(Governor *governor, JobBudget *budget, Worker *worker, uint64_t stride, Reason reason)
{
    BatchWorker *job = &worker->batch;
    job_thaw(governor, worker, governor->sample.watch_only ? REASON_PAUSED : reason);
    job->freeze_at_weight = 0;

    bool can_freeze = job_can_freeze(governor, worker);
    uint64_t grant = can_freeze ? MIN(MAX(job->likely / 4, stride), job->need) : job->need;
    job->room = MAX(MIN(grant, budget->slack), budget->min_grant);

    budget->slack = less_by(budget->slack, grant);
    budget->spare = less_by(budget->spare, MAX(job->likely, grant));
    budget->heaviest = MAX(budget->heaviest, worker->sample.resident + job->likely);
    budget->n_running++;
}

static void job_place(Governor *governor, JobBudget *budget, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    uint64_t stride =
        MAX(MAX(trend_gain(&worker->trend, REACTION_USEC), job->rests ? 0 : job->jump), budget->min_grant);
    bool can_freeze = job_can_freeze(governor, worker);
    bool too_many = can_freeze && jobs_are_too_many(governor, budget);

    /* It is worth waiting only for jobs whose end will free something. An idle helper's will not. */
    bool others_help = budget->ending > budget->capacity / HELPS_DIVISOR;
    bool rested = job_rests(worker);
    bool stuck = !rested && budget->n_wanting == 0 && (!others_help || job->overdue);
    bool is_first = budget->n_growing == 0 || stuck;

    if (!too_many && (!can_freeze || job_fits(governor, budget, worker, stride, is_first))) {
        job_run(governor, budget, worker, stride, REASON_ROOM);
        job->overdue = false;
    } else if (job->exemption != REASON_NONE && budget->hard_free >= 2 * stride) {
        job_run(governor, budget, worker, stride, job->exemption);
    } else if (too_many) {
        job_hold(governor, budget, worker, REASON_TOO_MANY_JOBS, true);
    } else if (stuck && job_preempts_others(governor, budget, worker)) {
        job_run(governor, budget, worker, stride, REASON_NO_REMEDY);
    } else {
        job_hold(governor, budget, worker, REASON_NO_ROOM, budget->free < stride && !job->rests);
    }

    budget->slack = MIN(budget->slack, less_by(budget->returned, job->need));
    budget->returned += worker->sample.resident;
    budget->n_growing += can_freeze && job->need > 0;
    budget->n_wanting += can_freeze && job->need > 0 && !rested;
    budget->ending += can_freeze ? 0 : worker->sample.resident + job->need;
    budget->n_requested += job->has_request && !worker->sample.top_gone;
    budget->n_jobs++;
}

/* Without memory.high, a job is frozen only at the second sample that finds it past its room. */
static uint64_t job_overshoot(const JobBudget *budget, const Worker *worker)
{
    const BatchWorker *job = &worker->batch;
    uint64_t gain = MAX(trend_gain(&worker->trend, REACTION_USEC), job->rests ? 0 : job->jump);
    return MIN(budget->min_grant + gain, job->need);
}

static void jobs_place(Governor *governor, JobBudget *budget)
{
    Batch *batch = &governor->batch;
    uint64_t resident = 0;
    batch->n_jobs = 0;
    WORKER_FOREACH(worker, governor) {
        if (!worker_is_job(worker))
            continue;
        job_estimate(governor, budget, worker);
        resident += worker->sample.resident;
        budget->ending += job_rests(worker) && job_can_freeze(governor, worker) ? worker->sample.resident : 0;
        batch->n_jobs++;

        if (!governor->sample.enforced && !worker->want.frozen)
            budget->returned = less_by(budget->returned, job_overshoot(budget, worker));
    }
    batch->logged_stuck &= batch->n_jobs > 1;
    jobs_sort(governor);

    WORKER_FOREACH(worker, governor) {
        if (!worker_is_job(worker))
            continue;
        worker->batch.had_peers |= resident - worker->sample.resident >= budget->min_grant;
        job_place(governor, budget, worker);
    }
}

/*
 * Past memory.high the kernel puts a task to sleep, for the square of its relative overshoot, and raising the
 * limit does not wake it: at a limit of 8 batches of pages, one more costs a second. So keep the limit at
 * HIGH_MIN_BATCHES or more, and well ahead of a job that may grow. Returns whether polling must make up for
 * that.
 */
static bool room_widen(const Governor *governor, const JobBudget *budget, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    if (job->freeze_at_weight == 0)
        job->room = MAX(job->room, MIN(trend_gain(&worker->trend, POLL_MAX_USEC * 2),
                                       budget->free / 2 / MAX(budget->n_jobs, 1)));

    uint64_t min = less_by(charge_batches(governor, HIGH_MIN_BATCHES), worker->sample.charged);
    bool widened = job->room < min;
    job->room = MAX(job->room, min);
    return widened;
}

/* Shares the spare memory among the jobs, and measures again before any can have used up its room. */
static void watch_schedule(Governor *governor, const JobBudget *budget)
{
    Batch *batch = &governor->batch;
    bool enforced = governor->sample.enforced;
    uint64_t min_room = UNLIMITED;

    WORKER_FOREACH(worker, governor) {
        BatchWorker *job = &worker->batch;
        if (!worker_is_job(worker))
            continue;
        worker->want.watch = true;
        if (!job_can_freeze(governor, worker)) {
            job->room = 0;
            continue;
        }

        if (job->freeze_at_weight == 0)
            job->room += (job->need == 0 ? budget->spare / 2 : MIN(budget->slack, budget->spare)) /
                         MAX(budget->n_jobs, 1);
        uint64_t room = job->room;
        if ((!enforced || room_widen(governor, budget, worker)) && job->frozen_usec == 0 &&
            (!enforced || job->need > 0))
            min_room = MIN(min_room, room);
        batch->fastest = MAX(batch->fastest, trend_gain(&worker->trend, SECONDS(1)));
    }

    uint64_t interval = POLL_MAX_USEC, rate = MAX(BURST_RATE, 2 * batch->fastest);
    uint64_t shortest = enforced ? REACTION_USEC : POLL_MIN_USEC + MSEC(budget->n_jobs);
    if (min_room != UNLIMITED)
        interval = CLAMP(min_room / (rate / 1000) * 1000, shortest, interval);
    governor_measure_all_by(governor, governor->sample.now_usec + interval);
}

static void jobs_release(Governor *governor)
{
    WORKER_FOREACH(worker, governor) {
        if (worker_is_job(worker))
            job_thaw(governor, worker, REASON_PAUSED);
        worker->batch.room = 0;
    }
}

void batch_step(Governor *governor)
{
    Batch *batch = &governor->batch;
    batch->uses_requests |= batch->requests != NULL;
    if (!policy_runs_jobs(governor->policy) && !batch->uses_requests) {
        /* A reload may have turned job scheduling off while jobs were frozen. */
        if (batch->n_jobs > 0)
            jobs_release(governor);
        batch->n_jobs = 0;
        return;
    }

    estimates_learn(governor);
    progress_step(governor);
    JobBudget budget = job_budget_open(governor);
    jobs_place(governor, &budget);
    frozen_page_out(governor, &budget);
    watch_schedule(governor, &budget);
    admission_step(governor, &budget);
    if (budget.wanted > 0)
        governor_measure_all_by(governor, governor->sample.now_usec + POLL_WAITING_USEC);
}
