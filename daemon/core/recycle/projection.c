/*
 * While one worker exits, the others grow on. If many do, the top of the budget is gone before the memory of
 * the first is back. So recycles then start earlier, and so do holds.
 */
#include "core/recycle/recycle-internal.h"

#define EXIT_GUESS_USEC SECONDS(3) /* how long an exit takes, until one has been seen */
#define SUSPECT_USEC MINUTES(1)    /* for this long after a leaking worker's recycle, others may leak too */
#define EARLY_MAX PERCENT(25)      /* of the budget: the most by which recycles start earlier */
#define HOLD_EARLY_MAX PERCENT(15) /* the same for holds */
#define MEASURES_AHEAD 4           /* of all workers, before their growth would make a recycle due */

/* What a worker gains before a hold stops it. The kernel slows it only by degrees, as it overshoots. */
static uint64_t hold_overshoot(const Worker *worker)
{
    return MIB(4) + worker->sample.weight / 10;
}

void projection_note_recycle(Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    Projection *projection = &governor->recycle.projection;
    if (!cause_is_memory(state->cause) || !settling_grows(worker))
        return;
    projection->suspect_until_usec = governor->sample.now_usec + SUSPECT_USEC;
    projection->suspect_weight =
        state->fresh_weight > 0 ? state->fresh_weight : state->settling.lowest_weight;
}

/* Growth alone proves nothing, since workers that start or take a large job together grow too. */
static bool worker_leaks_fast(const Governor *governor, const Worker *worker)
{
    const Projection *projection = &governor->recycle.projection;
    return settling_grows(worker) && (worker->sample.weight > recycle_high(governor, worker) ||
                                      (governor->sample.now_usec < projection->suspect_until_usec &&
                                       weight_exceeds(worker->sample.weight, projection->suspect_weight)));
}

/* Growth over some workers, leaving out the fastest, since recycling or holding one worker is in time. */
typedef struct Growth {
    uint64_t sum, most;
    size_t n;
} Growth;

static void growth_add(Growth *growth, uint64_t bytes)
{
    growth->sum += MIN(bytes, GIB(1024));
    growth->most = MAX(growth->most, MIN(bytes, GIB(1024)));
    growth->n++;
}

/* Measuring a large workload is dear, so it is done only a few times before recycles must start. */
static void measure_all_hasten(Governor *governor, uint64_t ahead, uint64_t gain_a_second)
{
    uint64_t room = less_by(governor->action_threshold, governor->sample.used + ahead);
    uint64_t least_usec = MSEC(governor->n_workers), left_sec = room / MAX(gain_a_second, 1);
    uint64_t usec = CLAMP(SECONDS(MIN(left_sec, 3600)) / MEASURES_AHEAD, least_usec, 8 * least_usec);
    governor_measure_all_by(governor, governor->sample.now_usec + MAX(usec, DEFERRED_WATCH_USEC));
}

void projection_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    Recycle *recycle = &governor->recycle;
    uint64_t exit_usec = MIN(recycle->exit_usec > 0 ? recycle->exit_usec : EXIT_GUESS_USEC,
                             governor->policy->recycle.grace_usec);

    /* An exit may take longer than the last ones did, so it never counts as almost over. */
    uint64_t left_usec = MAX(less_by(exit_usec, sample->now_usec - recycle->last_usec), exit_usec / 3);

    Growth leaks = { 0 }, rates = { 0 }, overshoots = { 0 };
    bool urgent = false;
    ACTIVE_WORKER_FOREACH(worker, governor) {
        if (!worker_is_running(worker))
            continue;
        urgent |= worker->limits.held_usec > 0;
        urgent |= worker_is_urgent(governor, worker) && !worker->recycle.starting && settling_grows(worker);
        if (worker_leaks_fast(governor, worker)) {
            growth_add(&leaks, trend_gain(&worker->trend, exit_usec));
            growth_add(&rates, trend_gain(&worker->trend, SECONDS(1)));
        }
        /* A worker that is held hardly grows, but would if it were released. */
        if (worker->limits.held_usec > 0)
            growth_add(&overshoots, hold_overshoot(worker));
        else if (settling_grows(worker))
            growth_add(&overshoots, MIN(trend_gain(&worker->trend, left_usec), hold_overshoot(worker)));
    }

    /* The last in the queue grows through the exits of all the others. */
    uint64_t n_rounds = MAX(leaks.n / recycle_concurrency(governor) / 2, 1);
    uint64_t ahead = MIN((leaks.sum - leaks.most) * n_rounds, share_of(sample->budget, EARLY_MAX));
    uint64_t overshoot = MIN(overshoots.sum - overshoots.most, share_of(sample->budget, HOLD_EARLY_MAX));

    Projection *projection = &recycle->projection;
    bool recycles = governor->policy->recycle.method != RECYCLE_NONE && sample->budget != UNLIMITED;
    projection->excess =
        recycles && ahead > 0 ? less_by(sample->used + ahead, governor->action_threshold) : 0;
    projection->hold_threshold =
        share_of(sample->budget, THRESHOLD_HOLD) - (recycle->n_down > 0 ? overshoot : 0);
    projection->cannot_wait = urgent || governor->shortage == SHORTAGE_CRITICAL || projection->excess > 0;

    if (recycles && ahead > 0)
        measure_all_hasten(governor, ahead, rates.sum);
}
