/*
 * One order at a time, and each is seen through before the next. Three things keep the pool from swinging:
 * it grows only if a full-grown worker fits well below the line that shrinks it, only after a calm spell,
 * and that spell doubles whenever growing had to be taken back.
 */
#include "core/governor.h"

#define LINE_GROW PERCENT(80)
#define WATCH_USEC MSEC(250)
#define REVERTED_MAX 6

/* Growing that is taken back within this many calm spells was a mistake. */
#define SPELLS_TO_PROVE 6

typedef struct PoolSize {
    unsigned size;
    uint64_t mean, heaviest;
} PoolSize;

static PoolSize pool_measure(const Governor *governor)
{
    PoolSize pool = { 0 };
    uint64_t total = 0;
    WORKER_FOREACH(worker, governor) {
        if (!worker_is_governable(worker))
            continue;
        pool.size++;
        total += worker->sample.resident;
        pool.heaviest = MAX(pool.heaviest, worker->sample.resident);
    }
    pool.mean = total / MAX(pool.size, 1);
    return pool;
}

static uint64_t spell_usec(const Governor *governor)
{
    return MIN(governor->policy->throttle.settle_usec, HOURS(24)) << governor->resize.n_reverted;
}

static void order_give(Governor *governor, const PoolSize *pool, Action action, Reason reason)
{
    Resize *resize = &governor->resize;
    resize->shrinking = action == ACTION_THROTTLE;
    resize->target = resize->shrinking ? pool->size - 1 : pool->size + 1;
    resize->order_usec = governor->sample.now_usec;
    resize->calm_usec = 0;
    resize->late = false;

    Decision *decision = governor_decide(governor, action, reason, NULL);
    decision->from = pool->size;
    decision->to = resize->target;
    governor_measure_all_by(governor, governor->sample.now_usec + WATCH_USEC);
}

/* Returns whether the last order is still being carried out. */
static bool order_follow(Governor *governor, const PoolSize *pool)
{
    Resize *resize = &governor->resize;
    uint64_t now = governor->sample.now_usec, waited = now - resize->order_usec;
    if (resize->target == 0)
        return false;

    if (resize->shrinking ? pool->size <= resize->target : pool->size >= resize->target) {
        /* Pressure lags, and would blame a second worker for the first. */
        governor->recycle.settled_usec =
            MAX(governor->recycle.settled_usec, now + 2 * governor->policy->pressure.window_usec);
        resize->target = 0;
        governor_step_by(governor, now + WATCH_USEC);
        return true;
    }
    if (waited < governor->policy->recycle.grace_usec) {
        governor_measure_all_by(governor, now + WATCH_USEC);
        return true;
    }

    if (!resize->late && !governor_observes(governor)) {
        Decision *decision = governor_decide(governor, ACTION_WARN, REASON_NOT_RESIZED, NULL);
        decision->from = pool->size;
        decision->to = resize->target;
        decision->usec = waited;
    }
    resize->late = true;

    /* A master counts each signal, even while a worker drains, so a second could take it below throttle.min.
     */
    if (resize->shrinking && governor->policy->throttle.method == THROTTLE_SIGNAL)
        return true;
    resize->target = 0;
    return false;
}

static void pool_shrink(Governor *governor, const PoolSize *pool)
{
    Resize *resize = &governor->resize;
    const Sample *sample = &governor->sample;

    if (pool->size <= MAX(governor->policy->throttle.min, 1)) {
        if (!resize->logged_at_min && pool->size > 0)
            governor_decide(governor, ACTION_HOLD, REASON_AT_MINIMUM, NULL)->to = pool->size;
        resize->logged_at_min = true;
        return;
    }

    if (resize->grew_usec > 0) {
        bool mistake = sample->now_usec - resize->grew_usec < SPELLS_TO_PROVE * spell_usec(governor);
        resize->n_reverted = mistake ? MIN(resize->n_reverted + 1, REVERTED_MAX) : 0;
        resize->grew_usec = 0;
    }
    resize->worker_size = pool->mean;
    resize->full = MAX(resize->full, pool->size);

    order_give(governor, pool, ACTION_THROTTLE, governor_shortage_cause(governor));
}

static void pool_grow(Governor *governor, const PoolSize *pool)
{
    Resize *resize = &governor->resize;
    const Sample *sample = &governor->sample;
    unsigned most = governor->policy->throttle.max;
    uint64_t newcomer = MAX(pool->mean, MIN(resize->worker_size, pool->heaviest));

    if (pool->size >= resize->full)
        resize->full = 0;
    if (resize->full == 0 || (most > 0 && pool->size >= most) || governor->pressure.since_usec > 0 ||
        sample->used + newcomer > share_of(sample->budget, LINE_GROW)) {
        resize->calm_usec = 0;
        /* Nothing announces that memory has fallen. */
        if (resize->full > 0)
            governor_measure_all_by(governor, sample->now_usec + MAX(spell_usec(governor) / 2, WATCH_USEC));
        return;
    }

    if (resize->calm_usec == 0)
        resize->calm_usec = sample->now_usec;
    if (sample->now_usec - resize->calm_usec < spell_usec(governor)) {
        governor_measure_all_by(governor, resize->calm_usec + spell_usec(governor));
        return;
    }
    resize->grew_usec = sample->now_usec;
    resize->logged_at_min = false;
    order_give(governor, pool, ACTION_UNTHROTTLE, REASON_ROOM);
}

void resize_step(Governor *governor)
{
    Resize *resize = &governor->resize;
    ThrottleMethod method = governor->policy->throttle.method;
    if (method != THROTTLE_SIGNAL && method != THROTTLE_COMMAND) {
        resize->n_owed = 0;
        return;
    }
    if (governor->sample.watch_only)
        return;

    /* While a worker is being replaced, the pool's size says nothing, and memory is on its way back. */
    PoolSize pool = pool_measure(governor);
    bool leaving = resize->target > 0 && resize->shrinking;
    if (!order_follow(governor, &pool) && governor->recycle.n_down == 0) {
        if (governor->excess > 0) {
            resize->calm_usec = 0;
            pool_shrink(governor, &pool);
        } else {
            pool_grow(governor, &pool);
        }
    }

    resize->n_owed = (unsigned)less_by(resize->full, pool.size);

    /* The master may be slow to act, so a budget that is about to break gets no such credit. */
    leaving |= resize->target > 0 && resize->shrinking;
    if (leaving && !resize->late && governor->sample.used < share_of(governor->sample.budget, THRESHOLD_KILL))
        governor->excess = less_by(governor->excess, pool.mean);
}
