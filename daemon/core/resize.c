/*
 * Each request changes the pool by one worker, and is awaited before the next. To keep it from oscillating,
 * the pool grows only once a full-size worker has fitted well below the shrinking threshold for
 * throttle.settle, and that time doubles whenever the pool had to shrink again soon after.
 */
#include "core/governor.h"

#define THRESHOLD_GROW PERCENT(80) /* of the budget; below THRESHOLD_ACTION, for hysteresis */
#define WATCH_USEC MSEC(250)       /* how often to count the workers while a request is pending */
#define SETTLES_TO_CONFIRM 6       /* shrinking within this many settle times shows that growing was wrong */
#define REVERTED_MAX 6             /* so the settle time grows at most 64-fold */

typedef struct PoolSize {
    unsigned size;
    uint64_t mean, heaviest;
} PoolSize;

static PoolSize pool_measure(const Governor *governor)
{
    PoolSize pool = { 0 };
    uint64_t total = 0;
    WORKER_FOREACH(worker, governor) {
        if (!worker_is_governable(worker) || worker->is_command)
            continue;
        pool.size++;
        total += worker->sample.resident;
        pool.heaviest = MAX(pool.heaviest, worker->sample.resident);
    }
    pool.mean = total / MAX(pool.size, 1);
    return pool;
}

static uint64_t settle_usec(const Governor *governor)
{
    return MIN(governor->policy->throttle.settle_usec, HOURS(24)) << governor->resize.n_reverted;
}

static void resize_request(Governor *governor, const PoolSize *pool, Action action, Reason reason)
{
    Resize *resize = &governor->resize;
    resize->shrinking = action == ACTION_THROTTLE;
    resize->target = resize->shrinking ? pool->size - 1 : pool->size + 1;
    resize->request_usec = governor->sample.now_usec;
    resize->calm_usec = 0;
    resize->late = false;

    Decision *decision = governor_decide(governor, action, reason, NULL);
    decision->from = pool->size;
    decision->to = resize->target;
    governor_measure_all_by(governor, governor->sample.now_usec + WATCH_USEC);
}

/* Returns whether the last request is still pending, or was completed only in this step. */
static bool request_follow(Governor *governor, const PoolSize *pool)
{
    Resize *resize = &governor->resize;
    uint64_t now = governor->sample.now_usec, waited = now - resize->request_usec;
    if (resize->target == 0)
        return false;

    if (resize->shrinking ? pool->size <= resize->target : pool->size >= resize->target) {
        /* PSI lags behind the change, so acting on it now would remove a second worker needlessly. */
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

    /* The leader counts every signal, so a second one could take the pool below throttle.min. */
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
        bool reverted = sample->now_usec - resize->grew_usec < SETTLES_TO_CONFIRM * settle_usec(governor);
        resize->n_reverted = reverted ? MIN(resize->n_reverted + 1, REVERTED_MAX) : 0;
        resize->grew_usec = 0;
    }
    resize->worker_size = pool->mean;
    resize->full = MAX(resize->full, pool->size);

    resize_request(governor, pool, ACTION_THROTTLE, governor_shortage_cause(governor));
}

static void pool_grow(Governor *governor, const PoolSize *pool)
{
    Resize *resize = &governor->resize;
    const Sample *sample = &governor->sample;
    unsigned max = governor->policy->throttle.max;
    uint64_t new_size = MAX(pool->mean, MIN(resize->worker_size, pool->heaviest));

    if (pool->size >= resize->full)
        resize->full = 0;
    if (resize->full == 0 || (max > 0 && pool->size >= max) || governor->pressure.since_usec > 0 ||
        sample->used + new_size > share_of(sample->budget, THRESHOLD_GROW)) {
        resize->calm_usec = 0;
        /* The kernel sends no event when use falls, so poll. */
        if (resize->full > 0)
            governor_measure_all_by(governor, sample->now_usec + MAX(settle_usec(governor) / 2, WATCH_USEC));
        return;
    }

    if (resize->calm_usec == 0)
        resize->calm_usec = sample->now_usec;
    if (sample->now_usec - resize->calm_usec < settle_usec(governor)) {
        governor_measure_all_by(governor, resize->calm_usec + settle_usec(governor));
        return;
    }
    resize->grew_usec = sample->now_usec;
    resize->logged_at_min = false;
    resize_request(governor, pool, ACTION_UNTHROTTLE, REASON_ROOM);
}

unsigned resize_full_size(const Governor *governor)
{
    const Policy *policy = governor->policy;
    if (policy->throttle.method != THROTTLE_SIGNAL && policy->throttle.method != THROTTLE_COMMAND)
        return 0;
    return policy->throttle.max > 0 ? MIN(governor->resize.full, policy->throttle.max)
                                    : governor->resize.full;
}

unsigned resize_missing(const Governor *governor)
{
    uint64_t size = governor->recycle.n_down;
    WORKER_FOREACH(worker, governor)
        size += worker_is_governable(worker) && !worker->is_command && worker->recycle.phase == PHASE_RUNNING;
    return (unsigned)less_by(resize_full_size(governor),
                             governor->resize.target > 0 ? governor->resize.target : size);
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

    /* During a recycle the pool is a worker short, and memory is about to be freed, so do not resize. */
    PoolSize pool = pool_measure(governor);
    bool leaving = resize->target > 0 && resize->shrinking;
    if (!request_follow(governor, &pool) && governor->recycle.n_down == 0) {
        if (governor->excess > 0) {
            resize->calm_usec = 0;
            pool_shrink(governor, &pool);
        } else {
            pool_grow(governor, &pool);
        }
    }

    resize->n_owed = (unsigned)less_by(resize->full, pool.size);

    /* Count the leaving worker's memory as freed, unless the budget is too full to wait for a slow leader. */
    leaving |= resize->target > 0 && resize->shrinking;
    if (leaving && !resize->late && governor->sample.used < share_of(governor->sample.budget, THRESHOLD_KILL))
        governor->excess = less_by(governor->excess, pool.mean);
}
