/*
 * A worker's memory.high is a tripwire first: it sits a little above the worker, the kernel reports the
 * crossing at once, and the next step moves it. So an idle workload needs no polling. It becomes a wall
 * only for a worker that keeps growing into the last of the budget while relief is on its way.
 */
#include "core/governor.h"

#define ROOM_MIN MIB(1)
#define ROOM_FOR_CACHE_MAX MIB(256)
#define ROOM_TO_EXIT MIB(8)

/* The kernel's penalty is the square of the relative overshoot: at 2 MiB, one batch costs a second. */
#define HIGH_GENTLE MIB(16)

/* A worker must gain this much in a critical shortage before it is held, so that bystanders never are. */
#define HOLD_AFTER MIB(4)

#define CROSSING_SOON_USEC MSEC(100)

static bool worker_grows(const Worker *worker)
{
    return worker->sample.at_high || trend_gain(&worker->trend, SECONDS(1)) > MIB(1);
}

static bool worker_leaves(const Worker *worker)
{
    return worker->recycle.phase != PHASE_RUNNING;
}

static void hold_end(Governor *governor, Worker *worker, Reason reason)
{
    LimitsWorker *limits = &worker->limits;
    if (!worker->sample.gone && !worker_leaves(worker)) {
        Decision *decision = governor_decide(governor, ACTION_UNTHROTTLE, reason, worker);
        decision->usec = governor->sample.now_usec - limits->held_usec;
    }
    limits->held_usec = 0;
    limits->hold_expired = reason == REASON_MAX_STALL;
}

/* Returns whether the worker's limit stays where it is. */
static bool hold_step(Governor *governor, Worker *worker)
{
    LimitsWorker *limits = &worker->limits;
    uint64_t now = governor->sample.now_usec;
    bool critical = governor->shortage == SHORTAGE_CRITICAL;

    if (!critical || limits->calm_weight == 0)
        limits->calm_weight = MAX(worker->sample.weight, 1);
    limits->hold_expired &= critical;

    bool helps = critical && governor->recycle.relief_coming && !governor->sample.watch_only &&
                 worker_is_governable(worker) && !worker_leaves(worker) && !limits->hold_expired;
    if (helps && limits->held_usec == 0 && worker->sample.at_high &&
        worker->sample.weight >= limits->calm_weight + HOLD_AFTER) {
        limits->held_usec = now;
        governor_decide(governor, ACTION_THROTTLE, REASON_NEAR_BUDGET, worker)->limit = worker->want.high;
    }
    if (limits->held_usec == 0)
        return false;

    uint64_t deadline = more_by(limits->held_usec, governor->policy->workers.max_stall_usec);
    if (helps && now < deadline) {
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

/* How far the worker may grow unseen. Growers share one half of the headroom, and everybody the other. */
static uint64_t room_for(const Governor *governor, const Worker *worker, size_t n_growers)
{
    const Sample *sample = &governor->sample;
    if (worker_leaves(worker))
        return MAX(less_by(share_of(sample->budget, THRESHOLD_KILL), sample->used) /
                       MAX(governor->recycle.n_down, 1),
                   ROOM_TO_EXIT);
    if (worker->batch.room > 0)
        return worker->batch.room;

    uint64_t line = sample->used < governor->action_threshold ? governor->action_threshold
                                                              : share_of(sample->budget, THRESHOLD_HOLD);
    uint64_t room =
        less_by(line, sample->used) / 2 / (worker_grows(worker) ? n_growers : governor->n_workers);
    if (worker->is_leader)
        return MAX(room, ROOM_TO_EXIT);

    room = MAX(room, less_by(MIN(HIGH_GENTLE, sample->budget / 8), worker->sample.charged));
    uint64_t lines[] = { recycle_high(governor, worker),
                         share_of(governor->policy->workers.max, THRESHOLD_ACTION) };
    ARRAY_FOREACH(own, lines, ELEMENTSOF(lines))
        if (worker->sample.weight <= *own)
            room = MIN(room, *own - worker->sample.weight);
    return room;
}

static void tripwire_move(Worker *worker, uint64_t room)
{
    LimitsWorker *limits = &worker->limits;
    const WorkerSample *sample = &worker->sample;

    /* A tight limit would throw away the cache of a worker that only reads files. */
    if (sample->at_high && less_by(sample->weight, limits->set_weight) < limits->min_room / 4)
        limits->min_room = MIN(2 * limits->min_room, ROOM_FOR_CACHE_MAX);
    else if (sample->at_high || limits->min_room == 0)
        limits->min_room = ROOM_MIN;
    room = MAX(room, limits->min_room);

    /* Each move is a write to the kernel, so a limit that is about right stays. */
    uint64_t left = less_by(worker->want.high, sample->charged);
    if (!sample->at_high && left >= room / 2 && left <= more_by(room, ROOM_MIN / 2 + room / 4))
        return;

    worker->want.high = room > GIB(1) << 20 ? UNLIMITED : sample->charged + room;
    limits->set_weight = sample->weight;
}

/*
 * Page tables and the kernel's batches are charged too, so a tripwire at workers.high fires a little early,
 * and the next can be no nearer than ROOM_MIN. For a worker that is about to cross, a timer covers that
 * gap.
 */
static void crossing_await(Governor *governor, Worker *worker)
{
    uint64_t high = recycle_high(governor, worker), gap = less_by(high, worker->sample.weight);
    uint64_t gain = trend_gain(&worker->trend, CROSSING_SOON_USEC);
    if (worker->sample.weight > high || gap >= MIN(gain, ROOM_MIN) ||
        trend_flat_usec(&worker->trend) > CROSSING_SOON_USEC)
        return;

    worker->want.watch = true;
    governor_step_by(governor, governor->sample.now_usec + MAX(CROSSING_SOON_USEC * gap / gain / 2, MSEC(1)));
}

/* Setting a hard limit below present use would have the kernel kill, so that waits for room. */
static uint64_t max_towards(uint64_t present, uint64_t wanted, uint64_t used)
{
    return wanted >= present || used < share_of(wanted, THRESHOLD_HOLD) ? wanted : present;
}

void limits_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (governor_observes(governor)) {
        governor->want.max = UNLIMITED;
        WORKER_FOREACH(worker, governor)
            worker->want.high = worker->want.max = UNLIMITED;
        return;
    }

    size_t n_growers = 0;
    WORKER_FOREACH(worker, governor)
        n_growers += worker_grows(worker);

    /* A hard limit can kill, so with hands off none is tightened. */
    governor->want.max =
        max_towards(governor->want.max, sample->budget, sample->watch_only ? UNLIMITED : sample->used);
    WORKER_FOREACH(worker, governor) {
        uint64_t max = worker_is_governable(worker) ? governor->policy->workers.max : UNLIMITED;
        worker->want.max =
            max_towards(worker->want.max, max, sample->watch_only ? UNLIMITED : worker->sample.weight);

        if (hold_step(governor, worker))
            continue;
        if (!sample->enforced || sample->watch_only || worker->limits.hold_expired || worker->sample.gone)
            worker->want.high = UNLIMITED;
        else
            tripwire_move(worker, room_for(governor, worker, MAX(n_growers, 1)));
        crossing_await(governor, worker);
    }
}
