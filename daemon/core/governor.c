#include "core/governor.h"

#include <assert.h>

/* Remedies take a moment to work, so they start this long before the threshold would be reached. */
#define LEAD_USEC MSEC(250)

void governor_init(Governor *governor, const Policy *policy)
{
    *governor =
        (Governor){ .policy = policy, .page_size = KIB(4), .want = { .high = UNLIMITED, .max = UNLIMITED } };
}

void governor_done(Governor *governor)
{
    handover_free(governor->handover);
    free(governor->workers);
    free(governor->active.workers);
    free(governor->decisions);
    free(governor->recycle.replacements);
    *governor = (Governor){ 0 };
}

/* Allocates all the memory that a step with this many workers can need. */
static int governor_reserve(Governor *governor, size_t n_workers)
{
    Recycle *recycle = &governor->recycle;
    size_t n_replacements =
        (size_t)MIN(amount_of(governor->policy->recycle.concurrency, n_workers), n_workers) + 1;
    size_t n_decisions = DECISIONS_PER_WORKLOAD + DECISIONS_PER_WORKER * n_workers +
                         2 * MAX(n_replacements, recycle->n_replacements);

    /* The old decisions were applied. Not copying them leaves the new pages untouched, so they use no RAM. */
    if (n_decisions > governor->decisions_capacity) {
        Decision *decisions = reallocarray(NULL, 2 * n_decisions, sizeof(Decision));
        if (!decisions)
            return -ENOMEM;
        free(governor->decisions);
        governor->decisions = decisions;
        governor->decisions_capacity = 2 * n_decisions;
        governor->n_decisions = 0;
    }
    if (ARRAY_RESERVE(recycle->replacements, recycle->replacements_capacity, n_replacements) < 0 ||
        array_reserve((void **)&governor->active.workers, &governor->active.capacity, n_workers,
                      sizeof(Worker *)) < 0)
        return -ENOMEM;
    return array_reserve((void **)&governor->workers, &governor->workers_capacity, n_workers,
                         sizeof(Worker *));
}

int governor_set_policy(Governor *governor, const Policy *policy)
{
    governor->policy = policy;
    governor->active.was_calm = false;
    recycle_retry(governor);
    relief_resume(governor);
    return governor_reserve(governor, governor->n_workers);
}

int governor_add_worker(Governor *governor, Worker *worker)
{
    int r = governor_reserve(governor, governor->n_workers + 1);
    if (r < 0)
        return r;

    worker->want = (WorkerWant){ .high = UNLIMITED, .max = UNLIMITED, .watch = true };
    worker->index = governor->n_workers;
    governor->workers[governor->n_workers++] = worker;
    worker_activate(governor, worker);
    return 0;
}

void governor_remove_worker(Governor *governor, Worker *worker)
{
    Worker *last = governor->workers[--governor->n_workers];
    last->index = worker->index;
    governor->workers[last->index] = last;
    active_remove(governor, worker);

    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements) {
        if (replacement->old_worker == worker)
            replacement->old_worker = NULL;
        if (replacement->new_worker == worker)
            replacement->new_worker = NULL;
    }
}

void governor_extend_deadlines(Governor *governor, uint64_t usec)
{
    WORKER_FOREACH(worker, governor)
        worker->recycle.signalled_usec += worker->recycle.signalled_usec > 0 ? usec : 0;
    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements)
        replacement->gone_usec += replacement->gone_usec > 0 ? usec : 0;
}

Decision *governor_decide(Governor *governor, Action action, Reason reason, Worker *worker)
{
    assert(governor->n_decisions < governor->decisions_capacity);

    Decision *decision = &governor->decisions[governor->n_decisions++];
    *decision = (Decision){
        .action = action,
        .reason = reason,
        .worker = worker,
        .pid = worker ? worker->pid : 0,
        .name = worker ? worker->name : NULL,
        .bytes = worker ? worker->sample.weight : governor->sample.used,
        .growth = trend_growth(worker ? &worker->trend : &governor->trend),
    };
    return decision;
}

void governor_step_by(Governor *governor, uint64_t usec)
{
    governor->want.step_usec = MIN(governor->want.step_usec, usec);
}

void governor_measure_all_by(Governor *governor, uint64_t usec)
{
    governor->want.measure_all_usec = MIN(governor->want.measure_all_usec, usec);
    governor_step_by(governor, usec);
}

static void workers_take_samples(Governor *governor)
{
    governor->n_leaders = 0;
    ACTIVE_WORKER_FOREACH(worker, governor) {
        governor->n_leaders += worker->is_leader;
        if (!worker->sample.gone)
            trend_add(&worker->trend, worker->sample.usec, worker->sample.weight,
                      charge_batches(governor, 1));
        worker->want.watch = worker->want.cpu = worker->want.probe = worker->want.connections = false;
    }
}

static void shortage_assess(Governor *governor)
{
    const Sample *sample = &governor->sample;
    bool under_pressure = governor->pressure.sustained && sample->now_usec >= governor->recycle.settled_usec;
    governor->action_threshold =
        share_of(sample->budget, under_pressure ? THRESHOLD_UNDER_PRESSURE : THRESHOLD_ACTION);

    /* A burst may stop at any moment, so looking ahead counts for a tenth of the budget at most. */
    trend_add(&governor->trend, sample->now_usec, sample->used, charge_batches(governor, 1));
    uint64_t ahead = MIN(trend_gain(&governor->trend, LEAD_USEC), sample->budget / 10);
    governor->excess = MAX(less_by(sample->used + ahead, governor->action_threshold), sample->host_shortfall);

    if (sample->used >= share_of(sample->budget, THRESHOLD_HOLD))
        governor->shortage = SHORTAGE_CRITICAL;
    else
        governor->shortage = governor->excess > 0 ? SHORTAGE_NEAR : SHORTAGE_NONE;
}

Reason governor_shortage_cause(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (sample->host_shortfall > 0 && sample->used < governor->action_threshold)
        return REASON_HOST_SHORT;
    return governor->action_threshold < share_of(sample->budget, THRESHOLD_ACTION) ? REASON_PRESSURE
                                                                                   : REASON_NEAR_BUDGET;
}

/* Measuring costs in proportion to the workers, so a large workload is given more time. */
static void measure_all_schedule(Governor *governor)
{
    const Sample *sample = &governor->sample;
    uint64_t interval = sample->poll_usec;
    if (governor->shortage != SHORTAGE_NONE)
        interval = MIN(interval, MAX(MSEC(100), MSEC(governor->n_workers)));

    if (governor->want.measure_all_usec <= sample->now_usec)
        governor->want.measure_all_usec = NEVER;
    governor_measure_all_by(governor, sample->now_usec + interval);
    governor_step_by(governor, governor->want.measure_all_usec);
}

void governor_step(Governor *governor)
{
    governor->n_steps++;
    governor->n_decisions = 0;
    governor->want.step_usec = NEVER;
    /* A workload without workers has reserved nothing yet. */
    if (governor->decisions_capacity == 0 && governor_reserve(governor, 0) < 0) {
        governor->want.step_usec = governor->sample.now_usec + SECONDS(1);
        return;
    }

    pressure_step(governor);
    shortage_assess(governor);
    active_step_begin(governor);
    workers_take_samples(governor);
    measure_all_schedule(governor);

    /* Cheaper remedies come first, and each may lower `excess` for those that follow. */
    handover_step(governor);
    leak_step(governor);
    auto_high_step(governor);
    reclaim_step(governor);
    batch_step(governor);
    resize_step(governor);
    recycle_step(governor);
    overrun_step(governor);
    limits_step(governor);
    active_step_end(governor);
}
