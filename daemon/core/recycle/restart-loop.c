/*
 * Tells a limit that is too low from a fast leak. Both get workers recycled soon after they start, but only a
 * leak keeps growing: a worker that is merely large grows once, and stops.
 */
#include "core/recycle/recycle-internal.h"

#define FRESH_USEC SECONDS(1)      /* for this long, its weight is taken as that of a fresh worker */
#define BACK_OFF_USEC SECONDS(2)   /* for this long above workers.high, that limit is too low */
#define SHORT_RUN_USEC SECONDS(30) /* a worker that is recycled younger than this had a short run */
#define SHORT_RUNS_MAX 6           /* after these in a row, one worker may grow on, to see if it stops */

/* A learnt limit may be too low for a cache that takes a while to fill. */
#define FIRST_TRIAL_AFTER 2 /* recycles of workers that may have been filling one */
#define NEXT_TRIAL_AFTER 64 /* and again each time that the count has doubled */

uint64_t recycle_high_nominal(const Governor *governor, const Worker *worker)
{
    if (policy_learns_high(governor->policy))
        return auto_high_limit(worker);
    return MAX(governor->policy->workers.high, worker->recycle.restart_loop.raised_high);
}

uint64_t recycle_high(const Governor *governor, const Worker *worker)
{
    /* A new leak is reported first, since its mappings can be read only while the worker lives. */
    bool counts = !policy_learns_high(governor->policy) ||
                  (worker->auto_high.left_behind && (worker->leak.logged || worker->leak.scan_usec == 0));
    return counts ? recycle_high_nominal(governor, worker) : UNLIMITED;
}

bool restart_loop_trial_succeeds(Governor *governor, Worker *worker)
{
    RestartLoop *restart_loop = &worker->recycle.restart_loop;
    if (restart_loop->on_trial && KIB(worker->auto_high.settled) > 2 * restart_loop->sound_weight) {
        *restart_loop = (RestartLoop){ .is_replacement = true, .passed_trial = true };
        governor->auto_high.cleared_usec = governor->sample.now_usec;
        governor->auto_high.n_untried = 0;
    }
    return restart_loop->passed_trial;
}

void restart_loop_take_sample(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    if (state->fresh_weight > 0 || worker_age(governor, worker) > SHORT_RUN_USEC ||
        governor->policy->recycle.method == RECYCLE_NONE)
        return;

    if (trend_flat_usec(&worker->trend) >= FRESH_USEC) {
        state->fresh_weight = MAX(worker->sample.weight, 1);
    } else if (state->restart_loop.is_replacement) {
        worker->want.watch = true;
        governor_step_by(governor, governor->sample.now_usec + FRESH_USEC / 2);
    }
}

static bool settled_below_high(const Governor *governor, const Worker *worker)
{
    return worker->recycle.fresh_weight > 0 && worker->recycle.fresh_weight <= recycle_high(governor, worker);
}

static void restart_loop_back_off(Governor *governor, Worker *worker)
{
    RestartLoop *restart_loop = &worker->recycle.restart_loop;
    *restart_loop = (RestartLoop){ .is_replacement = true,
                                   .raised_high = worker->sample.weight + worker->sample.weight / 4 };
    worker->recycle.fresh_weight = worker->sample.weight;

    if (!governor->recycle.logged_limit_too_low) {
        Decision *decision = governor_decide(governor, ACTION_WARN, REASON_LIMIT_TOO_LOW, worker);
        decision->limit = governor->policy->workers.high;
        decision->amount = restart_loop->raised_high;
        governor->recycle.logged_limit_too_low = true;
    }
}

bool restart_loop_defers(Governor *governor, Worker *worker)
{
    const RestartLoop *restart_loop = &worker->recycle.restart_loop;
    uint64_t flat = trend_flat_usec(&worker->trend), high = recycle_high(governor, worker);
    if (worker_age(governor, worker) > SHORT_RUN_USEC + governor->policy->workers.sustain_usec)
        return false;

    /* A worker that is merely large stops growing near the weight at which the previous one did. */
    bool suspect = worker->sample.weight / 2 < restart_loop->heavy_weight &&
                   !settled_below_high(governor, worker) &&
                   (flat >= PAUSE_USEC || governor->policy->workers.sustain_usec < PAUSE_USEC);
    bool on_trial = restart_loop->n_short >= SHORT_RUNS_MAX && worker->sample.weight / TRIAL_TIMES < high;
    if (!suspect && !on_trial)
        return false;

    if (flat >= BACK_OFF_USEC)
        restart_loop_back_off(governor, worker);
    return true;
}

/* Near workers.max there is no room for a trial. But a leak soon passes the previous workers' weight. */
static bool restart_loop_repeats(const Governor *governor, const Worker *worker)
{
    const RestartLoop *restart_loop = &worker->recycle.restart_loop;
    return restart_loop->n_short >= SHORT_RUNS_MAX &&
           worker->sample.weight <=
               restart_loop->max_weight + restart_loop->max_weight / 100 + charge_batches(governor, 1);
}

bool restart_loop_defers_at_max(Governor *governor, Worker *worker)
{
    if (!restart_loop_repeats(governor, worker))
        return false;

    if (worker->recycle.fresh_weight > 0 && !governor->recycle.logged_limit_too_low) {
        Decision *decision = governor_decide(governor, ACTION_WARN, REASON_NEAR_MAX, worker);
        decision->limit = worker_max(governor, worker);
        decision->detail = decision->limit < governor->policy->workers.max
                               ? "a fresh worker is that large, so it stays. Raise its memory limit"
                               : "a fresh worker is that large, so it stays. Raise workers.max";
        governor->recycle.logged_limit_too_low = true;
    }
    return true;
}

bool restart_loop_is_endless(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    if (state->fresh_weight > 0 || (worker->is_command && governor->recycle.command.outgrows))
        return false;
    if (governor->shortage == SHORTAGE_CRITICAL)
        return restart_loop_repeats(governor, worker);
    return state->restart_loop.n_short >= SHORT_RUNS_MAX &&
           !weight_exceeds(worker->sample.weight, state->restart_loop.max_weight);
}

/* Of workers in a row that never settled the lightest counts, or each could grow larger than the last. */
static uint64_t shortage_weight(const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    uint64_t earlier = state->settling.settled_weight == 0 ? state->restart_loop.shortage_weight : 0;
    if (!cause_is_shortage(state->cause))
        return 0;
    return earlier > 0 ? MIN(earlier, worker->sample.weight) : worker->sample.weight;
}

/* A leak can seem to pause too. One that outgrew the room it was given must not get the next one more. */
static uint64_t heavy_weight(const Governor *governor, const Worker *worker)
{
    const RestartLoop *restart_loop = &worker->recycle.restart_loop;
    uint64_t weight = worker->sample.weight;
    bool has_paused = worker->recycle.cause == REASON_ABOVE_HIGH && !settled_below_high(governor, worker) &&
                      trend_flat_usec(&worker->trend) >= PAUSE_USEC;
    bool outgrew = restart_loop->n_short >= SHORT_RUNS_MAX ||
                   (restart_loop->heavy_weight > 0 && weight / 2 >= restart_loop->heavy_weight);
    return has_paused && !outgrew ? weight : 0;
}

static bool trial_is_due(Governor *governor, const Worker *worker)
{
    if (!auto_high_may_warm_up(governor, worker))
        return false;

    unsigned n = ++governor->auto_high.n_untried;
    return n == FIRST_TRIAL_AFTER || (n >= NEXT_TRIAL_AFTER && (n & (n - 1)) == 0);
}

RestartLoop restart_loop_inherit(Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    bool is_short = state->cause != REASON_MAX_AGE && worker_age(governor, worker) < SHORT_RUN_USEC;
    bool was_tried = state->restart_loop.n_short >= SHORT_RUNS_MAX;
    bool left_behind = worker->auto_high.left_behind;

    return (RestartLoop){
        .is_replacement = true,
        .was_growing = cause_is_memory(state->cause) && settling_grows(worker),
        .sound_weight = left_behind ? auto_high_note_recycle(governor, worker) : 0,
        .leak_growth = left_behind ? KIB(worker->auto_high.growth) : 0,
        .on_trial = left_behind && trial_is_due(governor, worker),
        .shortage_weight = shortage_weight(worker),
        .heavy_weight = heavy_weight(governor, worker),
        .relief = state->restart_loop.relief.n_failed > 0 ? state->restart_loop.relief : (ReliefBackOff){ 0 },
        .max_weight =
            MAX(worker->sample.weight, state->restart_loop.n_short > 0 ? state->restart_loop.max_weight : 0),
        .n_short = is_short && !was_tried ? state->restart_loop.n_short + 1 : 0,
        .raised_high = is_short || state->fresh_weight > governor->policy->workers.high
                           ? state->restart_loop.raised_high
                           : 0,
    };
}
