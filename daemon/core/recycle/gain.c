/*
 * Estimates what a recycle would free in a shortage: the worker's weight, less that of its replacement.
 *
 * Until a replacement has been seen, its weight is a guess, and the heaviest worker is recycled as a trial.
 * There is no trial when the leader or a protected worker grew into the budget, or after a recycle that did
 * not help. Then only what a worker has gained since it settled counts.
 */
#include "core/recycle/recycle-internal.h"

#define USELESS_MAX 2           /* after this many left shared memory behind, stop counting it */
#define NEED_DIVISOR 4          /* the workers must be able to free a quarter of what others have taken */
#define GROWN_SHARE PERCENT(10) /* of the use: a leader that gained less did not cause the shortage */

uint64_t gain_at_most(const Governor *governor, const Worker *worker)
{
    return less_by(worker->sample.weight,
                   governor->recycle.n_useless >= USELESS_MAX ? worker->sample.shared : 0);
}

static uint64_t replacement_weight(const Governor *governor, const Worker *worker)
{
    const Gain *gain = &governor->recycle.gain;
    const RecycleWorker *state = &worker->recycle;
    if (state->restart_loop.is_replacement && state->fresh_weight > 0)
        return state->fresh_weight;
    /* A master is restarted only for what it has gained itself, and never as a trial. */
    if (worker->is_command && governor->n_workers > governor->n_leaders + 1)
        return state->settling.settled_weight ?: state->settling.lowest_weight;
    /* A new command that has paused may be merely large, which a moment more will show. */
    if (worker->is_command && state->restart_loop.is_replacement && state->settling.settled_weight == 0 &&
        trend_flat_usec(&worker->trend) >= PAUSE_USEC)
        return worker->sample.weight;
    if (state->settling.settled_weight > 0)
        return gain->may_try ? 0 : state->settling.settled_weight;

    /* It may still be starting, and so on its way to the weight of its siblings or of the previous worker. */
    uint64_t siblings = gain->grower && worker->identity == 0 ? gain->settled_weight : 0;
    bool waits =
        gain->needed > 0 || (!state->restart_loop.was_growing && governor->shortage != SHORTAGE_CRITICAL);
    uint64_t previous = waits ? state->restart_loop.shortage_weight : 0;
    if (siblings > 0 || previous > 0)
        return MAX(siblings, previous);
    return gain->may_try ? 0 : state->settling.lowest_weight;
}

uint64_t gain_expected(const Governor *governor, const Worker *worker)
{
    uint64_t weight = gain_at_most(governor, worker), fresh = replacement_weight(governor, worker);
    /* At its limit, a command that has grown at all is better restarted than killed. */
    if (worker->is_command && governor->shortage == SHORTAGE_CRITICAL && settling_grows(worker) &&
        weight > fresh + fresh / 32)
        return weight - fresh;
    if (restart_loop_is_endless(governor, worker) || (fresh > 0 && !weight_exceeds(weight, fresh)))
        return 0;
    return weight - fresh;
}

bool gain_is_enough(const Governor *governor, const Worker *worker)
{
    const Gain *gain = &governor->recycle.gain;
    uint64_t negligible = governor->sample.used / 8 / governor->n_workers;
    return worker_is_running(worker) && gain->total >= gain->needed / NEED_DIVISOR &&
           gain_at_most(governor, worker) > negligible && gain_expected(governor, worker) > 0;
}

uint64_t gain_since_start(const Worker *worker)
{
    return less_by(worker->sample.weight, worker->recycle.settling.lowest_weight);
}

/* Whether it replaced a worker that was recycled in a shortage, and weighs about as much, or soon may. */
static bool replacement_was_futile(const Worker *worker)
{
    uint64_t before = worker->recycle.restart_loop.shortage_weight;
    uint64_t settled = worker->recycle.settling.settled_weight;
    return before > 0 && !weight_exceeds(before, settled > 0 ? settled : worker->sample.weight / 4 * 5);
}

/* The process that cannot be recycled, and whose growth alone explains the shortage; or NULL. */
static Worker *grower_find(const Governor *governor)
{
    Worker *grower = NULL;
    WORKER_FOREACH(worker, governor)
        if (!worker_is_governable(worker) && !worker->sample.gone &&
            (!grower || gain_since_start(worker) > gain_since_start(grower)))
            grower = worker;

    uint64_t enough = MAX(governor->excess, share_of(governor->sample.used, GROWN_SHARE));
    return grower && gain_since_start(grower) >= enough ? grower : NULL;
}

void gain_assess(Governor *governor)
{
    Gain *gain = &governor->recycle.gain;
    *gain = (Gain){ .grower = grower_find(governor) };

    /* Each weight counts in proportion to itself, so that small helper processes hardly lower the mean. */
    double sum = 0, squares = 0;
    bool futile = false;
    WORKER_FOREACH(worker, governor) {
        double settled = worker_is_governable(worker) ? (double)worker->recycle.settling.settled_weight : 0;
        sum += settled;
        squares += settled * settled;
        futile |= worker_is_governable(worker) && replacement_was_futile(worker);
    }
    gain->settled_weight = sum > 0 ? (uint64_t)(squares / sum) : 0;
    gain->may_try = !gain->grower && !futile;

    /* Just below the hard limit, any memory that comes back is worth having. */
    if (governor->shortage == SHORTAGE_CRITICAL)
        gain->needed = 0;
    else if (governor_shortage_cause(governor) == REASON_HOST_SHORT)
        gain->needed = governor->sample.host_shortfall;
    else if (gain->grower)
        gain->needed = gain_since_start(gain->grower);

    WORKER_FOREACH(worker, governor)
        gain->total += worker_is_governable(worker) ? gain_expected(governor, worker) : 0;
}
