/*
 * Decides when the lock of recycle.lock_command is wanted. A turn starts once a worker could be recycled but
 * for the lock, and ends when its replacement is ready, so that other replicas get theirs in between.
 */
#include "core/recycle/recycle-internal.h"

#define QUIET_WAIT_USEC SECONDS(1) /* a shorter wait for the lock is not logged */
#define BUSY_HOLD_USEC SECONDS(10) /* how long the other replicas wait for a worker that has become busy */
#define AHEAD_USEC SECONDS(3)      /* about what an exit takes, during which the workload grows on */

static bool lock_applies(const Governor *governor)
{
    return governor->policy->recycle.lock_command && governor->policy->recycle.method != RECYCLE_NONE &&
           !governor_observes(governor);
}

static bool budget_is_at_stake(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (governor->shortage == SHORTAGE_CRITICAL || governor->recycle.projection.excess > 0)
        return true;
    return governor->excess > 0 &&
           (sample->host_shortfall > 0 || governor_shortage_cause(governor) != REASON_NEAR_BUDGET ||
            sample->used + trend_gain(&governor->trend, AHEAD_USEC) >=
                share_of(sample->budget, THRESHOLD_HOLD));
}

/* While a replacement is missing the turn cannot end, so it has to serve for any number of recycles. */
static bool turn_has_room(const Governor *governor)
{
    const Recycle *recycle = &governor->recycle;
    return recycle->lock.granted_usec > 0 &&
           (recycle->lock.n_recycles < recycle_concurrency(governor) || recycle->n_missed > 0);
}

bool lock_defers(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    if (!lock_applies(governor) || turn_has_room(governor) || state->prepared ||
        state->cause == REASON_NEAR_MAX)
        return false;
    return state->cause == REASON_MAX_AGE || !budget_is_at_stake(governor);
}

bool lock_is_awaited(const Governor *governor)
{
    const Recycle *recycle = &governor->recycle;
    return recycle->lock.turn > 0 && recycle->lock.granted_usec == 0 && !recycle->paused &&
           !governor->sample.watch_only;
}

void lock_note_recycle(Governor *governor, Worker *worker)
{
    RecycleLock *lock = &governor->recycle.lock;
    if (!lock_applies(governor) || worker->recycle.prepared)
        return;

    lock->n_recycles++;
    if (lock->granted_usec == 0)
        recycle_decide(governor, ACTION_WARN, REASON_LOCK_SKIPPED, worker);
}

/* before_command may have taken a worker out of service, though it has not been told to exit yet. */
static bool replica_is_down(const Governor *governor)
{
    const Recycle *recycle = &governor->recycle;
    if (recycle->lock.n_recycles == 0)
        return false;
    WORKER_FOREACH(worker, governor)
        if (worker->recycle.prepared && worker_is_running(worker) && !governor->sample.watch_only)
            return true;
    return recycle->n_down > 0 || recycle->n_missed > 0;
}

static void turn_end(RecycleLock *lock)
{
    *lock = (RecycleLock){ .n_turns = lock->n_turns };
}

void lock_review(Governor *governor)
{
    RecycleLock *lock = &governor->recycle.lock;
    if (!lock_applies(governor) || (lock->n_recycles > 0 && !replica_is_down(governor)))
        turn_end(lock);
}

static bool turn_will_be_used(const Governor *governor)
{
    uint64_t granted_usec = governor->recycle.lock.granted_usec;
    return granted_usec > 0 && (candidate_find(governor, 1, REASON_ASKING) ||
                                (governor->sample.now_usec < granted_usec + BUSY_HOLD_USEC &&
                                 candidate_find(governor, 1, REASON_BUSY)));
}

static void turn_explain(Governor *governor, Worker *waiting)
{
    RecycleLock *lock = &governor->recycle.lock;
    uint64_t waited_usec = governor->sample.now_usec - lock->asked_usec;
    if (waiting && lock->granted_usec == 0 && !lock->logged_wait && waited_usec >= QUIET_WAIT_USEC) {
        recycle_decide(governor, ACTION_HOLD, REASON_LOCK, waiting)->usec = waited_usec;
        lock->logged_wait = true;
    }
    if (lock->in_use && governor->recycle.n_missed > 0 && lock->granted_usec > 0 && !lock->logged_kept) {
        governor_decide(governor, ACTION_WARN, REASON_LOCK_KEPT, NULL);
        lock->logged_kept = true;
    }
}

/* A recycle that could not wait still asks for the lock, which keeps further replicas from going down. */
void lock_step(Governor *governor)
{
    RecycleLock *lock = &governor->recycle.lock;
    if (!lock_applies(governor))
        return;

    Worker *waiting = candidate_find(governor, 1, REASON_LOCK);
    lock->in_use = replica_is_down(governor);
    if (!waiting && !lock->in_use && !turn_will_be_used(governor)) {
        turn_end(lock);
        return;
    }
    if (lock->turn == 0) {
        lock->turn = ++lock->n_turns;
        lock->asked_usec = governor->sample.now_usec;
    }
    turn_explain(governor, waiting);
}
