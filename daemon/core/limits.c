/*
 * memory.high serves mainly as a notification: the kernel reports a crossing at once, so an idle workload
 * needs no polling. But each crossing stalls the process until the next step, so none may lie in a sound
 * worker's way.
 *
 * While there is room, a worker's memory.high is at its own limit, or so far up that it alone would fill the
 * budget, and the workload's is at the action threshold. Near that threshold, the workers share out what is
 * left instead. A memory.high stays in place only for a worker that grows into the last of the budget during
 * a recycle.
 */
#include "core/governor.h"

#define ROOM_FOR_CACHE_MAX MIB(256)  /* bounds LimitsWorker.min_room */
#define ROOM_TO_EXIT MIB(8)          /* for the leader and for exit handlers, which must not stall */
#define HOLD_AFTER MIB(4)            /* a worker that gained less in a critical shortage did not cause it */
#define FREEZE_AHEAD_USEC MSEC(100)  /* the time between steps in a shortage */
#define CROSSING_SOON_USEC MSEC(100) /* how far crossing_await() looks ahead */

/* The kernel's delay is the square of the relative overshoot: at a limit of 8 batches, one more costs 1 s. */
#define HIGH_MIN_BATCHES 64

/* The least gap up to a memory.high: 1 MiB with pages of 4 KiB. */
static uint64_t room_min(const Governor *governor)
{
    return charge_batches(governor, 4);
}

static bool worker_grows(const Worker *worker)
{
    return worker->sample.at_high || trend_gain(&worker->trend, SECONDS(1)) > MIB(1);
}

static bool worker_is_leaving(const Worker *worker)
{
    return worker->recycle.phase != PHASE_RUNNING;
}

/* The kernel slows a worker only by degrees, so a few that are held can still take the last of the budget. */
static void hold_tighten(Governor *governor, Worker *worker)
{
    const Sample *sample = &governor->sample;
    /* One that was a frozen job until a reload must run before it is frozen again. */
    bool is_job = policy_runs_jobs(governor->policy) || governor->batch.uses_requests ||
                  worker->batch.thawed_usec == sample->now_usec;
    if (is_job || worker->want.frozen ||
        sample->used + trend_gain(&governor->trend, FREEZE_AHEAD_USEC) <
            share_of(sample->budget, THRESHOLD_FREEZE))
        return;

    governor_decide(governor, ACTION_FREEZE, REASON_NEAR_BUDGET, worker);
    worker->want.frozen = true;
    worker->limits.frozen_usec = sample->now_usec;
}

static void hold_end(Governor *governor, Worker *worker, Reason reason)
{
    LimitsWorker *limits = &worker->limits;
    uint64_t now = governor->sample.now_usec;
    if (!worker->sample.gone && !worker_is_leaving(worker)) {
        if (limits->frozen_usec > 0)
            governor_decide(governor, ACTION_THAW, reason, worker)->usec = now - limits->frozen_usec;
        governor_decide(governor, ACTION_UNTHROTTLE, reason, worker)->usec = now - limits->held_usec;
    }
    if (limits->frozen_usec > 0)
        worker->want.frozen = false;
    limits->held_usec = limits->frozen_usec = 0;
    limits->hold_expired = reason == REASON_MAX_STALL;
}

/* Starts, continues or ends a hold. Returns whether the worker's memory.high must stay where it is. */
static bool hold_step(Governor *governor, Worker *worker)
{
    LimitsWorker *limits = &worker->limits;
    uint64_t now = governor->sample.now_usec;
    bool critical = governor->sample.used >= governor->recycle.projection.hold_threshold;

    if (!critical || limits->calm_weight == 0)
        limits->calm_weight = MAX(worker->sample.weight, 1);
    limits->hold_expired &= critical;

    bool helps = critical && governor->recycle.room_coming && !governor->sample.watch_only &&
                 worker_is_governable(worker) && !worker_is_leaving(worker) && !limits->hold_expired;
    /* Frequent steps keep memory.high ahead of a steady leak, which therefore never runs into it. */
    if (helps && limits->held_usec == 0 && governor->sample.enforced && worker_grows(worker) &&
        worker->sample.weight >= limits->calm_weight + MAX(HOLD_AFTER, room_min(governor))) {
        limits->held_usec = now;
        governor_decide(governor, ACTION_THROTTLE, REASON_NEAR_BUDGET, worker)->limit = worker->want.high;
    }
    if (limits->held_usec == 0)
        return false;

    uint64_t deadline = more_by(limits->held_usec, governor->policy->workers.max_stall_usec);
    if (helps && now < deadline) {
        hold_tighten(governor, worker);
        governor_step_by(governor, deadline);
        return true;
    }
    if (helps)
        hold_end(governor, worker, REASON_MAX_STALL);
    else if (governor->sample.watch_only)
        hold_end(governor, worker, REASON_PAUSED);
    else
        hold_end(governor, worker, critical ? REASON_NO_REMEDY : REASON_ROOM);
    return false;
}

/* Whether each worker may be given all the room, with the workload's memory.high to watch their sum. */
static bool workload_has_room(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    bool rations_jobs = policy_runs_jobs(governor->policy) || governor->batch.uses_requests;
    return !rations_jobs && sample->used < share_of(sample->budget, THRESHOLD_FULL);
}

/* Growing workers share one half of what is left, and all workers the other. */
static uint64_t room_share(const Governor *governor, const Worker *worker, size_t n_growers)
{
    const Sample *sample = &governor->sample;
    uint64_t to_hold = less_by(governor->recycle.projection.hold_threshold, sample->used);
    if (workload_has_room(governor))
        return to_hold;

    uint64_t left =
        sample->used < governor->action_threshold ? governor->action_threshold - sample->used : to_hold;
    return MIN(left, to_hold) / 2 / (worker_grows(worker) ? n_growers : governor->n_workers);
}

/* The gap up to the worker's memory.high. */
static uint64_t room_for(const Governor *governor, const Worker *worker, size_t n_growers)
{
    const Sample *sample = &governor->sample;
    if (worker_is_leaving(worker))
        return MAX(less_by(share_of(sample->budget, THRESHOLD_KILL), sample->used) /
                       MAX(governor->recycle.n_down, 1),
                   ROOM_TO_EXIT);
    if (worker->batch.room > 0)
        return worker->batch.room;

    uint64_t room = room_share(governor, worker, n_growers);
    if (worker->is_leader)
        return MAX(room, ROOM_TO_EXIT);

    room = MAX(room, less_by(MIN(charge_batches(governor, HIGH_MIN_BATCHES), sample->budget / 8),
                             worker->sample.charged));
    uint64_t own_limits[] = { recycle_high(governor, worker),
                              share_of(governor->policy->workers.max, THRESHOLD_ACTION) };
    ARRAY_FOREACH(own, own_limits, ELEMENTSOF(own_limits))
        if (worker->sample.weight <= *own)
            room = MIN(room, *own - worker->sample.weight);
    return room;
}

static void high_move(const Governor *governor, Worker *worker, uint64_t room)
{
    LimitsWorker *limits = &worker->limits;
    const WorkerSample *sample = &worker->sample;

    /* Only cache filled the gap. Widen it, or the kernel would keep evicting the worker's files. */
    if (sample->at_high && less_by(sample->weight, limits->set_weight) < limits->min_room / 4)
        limits->min_room = MIN(2 * limits->min_room, ROOM_FOR_CACHE_MAX);
    else if (sample->at_high || limits->min_room == 0)
        limits->min_room = room_min(governor);
    room = MAX(room, limits->min_room);

    /* Each move costs a write to the kernel, so a limit that is about right stays. */
    uint64_t left = less_by(worker->want.high, sample->charged);
    if (!sample->at_high && left >= room / 2 && left <= more_by(room, room_min(governor) / 2 + room / 4))
        return;

    worker->want.high = room > GIB(1) << 20 ? UNLIMITED : sample->charged + room;
    limits->set_weight = sample->weight;
}

/*
 * Page tables and the kernel's batches are charged too, so a memory.high aimed at workers.high fires a little
 * early, and the next is at least room_min() further. A timer catches a worker that crosses in between.
 */
static void crossing_await(Governor *governor, Worker *worker)
{
    uint64_t high = recycle_high(governor, worker), gap = less_by(high, worker->sample.weight);
    uint64_t gain = trend_gain(&worker->trend, CROSSING_SOON_USEC);
    if (worker->sample.weight > high || gap >= MIN(gain, room_min(governor)) ||
        trend_flat_usec(&worker->trend) > CROSSING_SOON_USEC)
        return;

    worker->want.watch = true;
    governor_step_by(governor, governor->sample.now_usec + MAX(CROSSING_SOON_USEC * gap / gain / 2, MSEC(1)));
}

/* When page cache fills the budget, the workload would sit at its memory.high. It is then polled instead. */
static void workload_high_set(Governor *governor)
{
    const Sample *sample = &governor->sample;
    bool watches =
        sample->enforced && !sample->watch_only && workload_has_room(governor) && !sample_is_full(sample);
    governor->want.high = watches ? share_of(sample->budget, THRESHOLD_ACTION) : UNLIMITED;

    /* Nothing reports growth below that, but remedies need to know its rate beforehand. */
    uint64_t gain = trend_gain(&governor->trend, SECONDS(1));
    if (governor->want.high == UNLIMITED || gain == 0)
        return;
    uint64_t seconds_left = (governor->want.high - sample->used) / gain;
    if (seconds_left < 4 * sample->poll_usec / SECONDS(1))
        governor_measure_all_by(governor,
                                sample->now_usec + MAX(SECONDS(seconds_left) / 4, CROSSING_SOON_USEC));
}

/* A hard limit can kill, so while memgov only watches, none goes below what it is or was at the pause. */
static uint64_t max_allowed(const Governor *governor, uint64_t present, uint64_t wanted, uint64_t at_pause)
{
    return governor->sample.watch_only ? MAX(wanted, MIN(present, at_pause)) : wanted;
}

/* A memory.max below present use would cause an OOM kill, so it is lowered only once use is well below it. */
static uint64_t max_towards(uint64_t present, uint64_t wanted, uint64_t used)
{
    return wanted >= present || used < share_of(wanted, THRESHOLD_HOLD) ? wanted : present;
}

void limits_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (governor_observes(governor)) {
        governor->want.high = governor->want.max = UNLIMITED;
        ACTIVE_WORKER_FOREACH(worker, governor)
            worker->want.high = worker->want.max = UNLIMITED;
        return;
    }

    size_t n_growers = 0;
    ACTIVE_WORKER_FOREACH(worker, governor)
        n_growers += worker_grows(worker);

    workload_high_set(governor);

    const PausedLimits *paused = &governor->paused_limits;
    uint64_t budget =
        max_allowed(governor, governor->want.max, sample->budget, paused->usec > 0 ? paused->max : UNLIMITED);
    governor->want.max = max_towards(governor->want.max, budget, sample->used);
    ACTIVE_WORKER_FOREACH(worker, governor) {
        uint64_t max = worker_is_governable(worker) && !worker->may_hold_pool ? governor->policy->workers.max
                                                                              : UNLIMITED;
        max = max_allowed(governor, worker->want.max, max,
                          worker->born_usec < paused->usec ? paused->worker_max : UNLIMITED);
        worker->want.max = max_towards(worker->want.max, max, worker->sample.weight);

        if (hold_step(governor, worker))
            continue;
        if (!sample->enforced || sample->watch_only || worker->limits.hold_expired || worker->sample.gone)
            worker->want.high = UNLIMITED;
        else
            high_move(governor, worker, room_for(governor, worker, MAX(n_growers, 1)));
        crossing_await(governor, worker);
    }
}
