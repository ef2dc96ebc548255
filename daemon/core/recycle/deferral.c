/* Logs why a recycle that is due waits, and why a shortage is not relieved. */
#include "core/recycle/recycle-internal.h"

#define REPEAT_USEC MINUTES(5)
#define WINDOW_WATCH_USEC SECONDS(2)

static bool reason_is_queue(Reason deferral)
{
    return deferral == REASON_TOO_MANY_DOWN || deferral == REASON_SPACING;
}

/* No measurement can end such a wait. */
static bool reason_is_lasting(Reason deferral)
{
    return deferral == REASON_NOT_RESTARTABLE || deferral == REASON_AUTO_REMOVE ||
           deferral == REASON_CONTAINER_PAUSED;
}

/* Thousands may be queued, so those within their own limits are measured only when all workers are. */
static bool deferral_needs_watching(const RecycleWorker *state)
{
    return state->deferral == REASON_BUSY || state->deferral == REASON_ASKING ||
           (state->cause != REASON_LEAKING && state->cause != REASON_MAX_AGE &&
            !cause_is_shortage(state->cause));
}

/* A worker above workers.high must be found before it is urgent, but the wait may last for days. */
static void window_await(Governor *governor, Worker *worker)
{
    bool is_heavy = worker->recycle.cause == REASON_ABOVE_HIGH;
    uint64_t wait_usec = governor->sample.window_wait_usec;
    worker->want.watch |= is_heavy;
    governor_step_by(governor,
                     governor->sample.now_usec + (is_heavy ? MIN(wait_usec, WINDOW_WATCH_USEC) : wait_usec));
}

/* Logs each worker's deferral once, and keeps measuring the workers that wait. */
void deferrals_explain(Governor *governor, Reason veto)
{
    ACTIVE_WORKER_FOREACH(worker, governor) {
        RecycleWorker *state = &worker->recycle;
        if (state->cause == REASON_NONE || !worker_is_running(worker))
            continue;

        if (state->deferral == REASON_NONE)
            state->deferral = veto;
        if (state->deferral == REASON_WINDOW) {
            window_await(governor, worker);
        } else if (!reason_is_lasting(state->deferral) && veto != REASON_NO_REMEDY && veto != REASON_PAUSED &&
                   veto != REASON_RECYCLING_PAUSED) {
            worker->want.watch |= deferral_needs_watching(state);
            governor_step_by(governor,
                             governor->sample.now_usec + MAX(DEFERRED_WATCH_USEC, MSEC(governor->n_workers)));
        }

        /* A shortage has many candidates, and is explained as a whole. So is a wait for the lock. */
        if (cause_is_shortage(state->cause) || state->deferral == REASON_LOCK ||
            state->deferral == REASON_NONE || state->deferral == REASON_ASKING ||
            state->deferral == REASON_RELIEF || state->deferral == REASON_RECYCLING_PAUSED ||
            state->logged == state->deferral ||
            (state->logged == REASON_BUSY && state->deferral != REASON_WINDOW) ||
            (reason_is_queue(state->logged) && reason_is_queue(state->deferral)) ||
            (state->deferral == REASON_TOO_MANY_DOWN && governor->recycle.n_down == 0))
            continue;
        state->logged = state->deferral;

        if (veto == REASON_NO_REMEDY) {
            state->logged = veto;
            recycle_decide(governor, ACTION_WARN, state->cause, worker)->detail =
                "recycle.method is none, so it stays";
            state->deferral = veto;
        } else {
            Decision *decision = recycle_decide(governor, ACTION_HOLD, state->deferral, worker);
            decision->to = (unsigned)governor->recycle.n_down;
            decision->routine = reason_is_queue(state->deferral);
            if (state->deferral == REASON_WINDOW)
                decision->usec = governor->sample.window_wait_usec;
        }
    }
}

Reason shortage_obstacle(const Governor *governor, Reason veto)
{
    static const Reason deferrals[] = { REASON_ASKING,          REASON_LOCK,        REASON_BUSY,
                                        REASON_MAY_BE_MASTER,   REASON_START_LIMIT, REASON_NO_ENGINE,
                                        REASON_NOT_RESTARTABLE, REASON_AUTO_REMOVE };
    if (governor->policy->recycle.method == RECYCLE_NONE)
        return REASON_NO_REMEDY;
    if (veto != REASON_NONE)
        return veto;
    ARRAY_FOREACH(deferral, deferrals, ELEMENTSOF(deferrals))
        if (candidate_find(governor, 1, *deferral))
            return *deferral;
    if (governor_shortage_cause(governor) == REASON_HOST_SHORT)
        return REASON_HOST_NOT_HELPED;
    if (governor->sample.shared > governor->sample.used / 2)
        return REASON_SHARED_MEMORY;
    return governor->recycle.gain.grower ? REASON_NOT_RECYCLABLE : REASON_NO_CANDIDATE;
}

static Worker *heaviest_find(const Governor *governor)
{
    Worker *heaviest = NULL;
    WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone && (!heaviest || worker->sample.weight > heaviest->sample.weight))
            heaviest = worker;
    return heaviest;
}

/* Logs why a shortage is not relieved, and names the process that caused it, or else the heaviest. */
void shortage_explain(Governor *governor, Reason obstacle)
{
    Recycle *recycle = &governor->recycle;
    if (obstacle == REASON_ASKING || obstacle == REASON_LOCK || obstacle == REASON_TOO_MANY_DOWN)
        return;
    if (obstacle == recycle->logged && governor->sample.now_usec < recycle->logged_until_usec) {
        /* That recycling cannot help is said once for each shortage. */
        if (obstacle == REASON_NO_CANDIDATE || obstacle == REASON_NOT_RECYCLABLE ||
            obstacle == REASON_HOST_NOT_HELPED)
            recycle->logged_until_usec = governor->sample.now_usec + REPEAT_USEC;
        return;
    }
    /* Throttling and paging out keep the budget full on purpose, and log their own events. */
    if (obstacle == REASON_NO_REMEDY &&
        (governor->policy->throttle.method != THROTTLE_NONE || governor->reclaim.is_remedy))
        return;

    Worker *named = obstacle == REASON_NOT_RECYCLABLE ? recycle->gain.grower : heaviest_find(governor);
    if (!named)
        return;

    bool temporary = obstacle == REASON_BUSY || obstacle == REASON_NO_ENGINE || obstacle == REASON_PAUSED ||
                     obstacle == REASON_RECYCLING_PAUSED;
    Decision *decision = governor_decide(governor, temporary ? ACTION_HOLD : ACTION_WARN, obstacle, named);
    if (obstacle == REASON_NOT_RECYCLABLE)
        decision->amount = gain_since_start(named);
    else if (obstacle == REASON_HOST_NOT_HELPED)
        decision->amount = governor->sample.host_shortfall;
    else
        decision->amount = governor->sample.shared;
    recycle->logged = obstacle;
    recycle->logged_until_usec = governor->sample.now_usec + REPEAT_USEC;
}
