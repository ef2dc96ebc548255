/* Chooses which workers to recycle, and when. */
#include "core/recycle/recycle-internal.h"

#define SCORE_AHEAD_USEC SECONDS(5) /* so that a fast grower outranks a slightly heavier, stable worker */
#define SAME_JOB_USEC SECONDS(30)   /* a worker last found busy longer ago has probably been idle since */
#define ASKED_SPARE 1               /* extra workers to run busy_command for, in case one hook hangs */

size_t recycle_concurrency(const Governor *governor)
{
    size_t n_workers = governor->n_workers - MIN(governor->n_leaders, governor->n_workers);
    if (last_worker_is_guarded(governor))
        return 1;
    return (size_t)CLAMP(amount_of(governor->policy->recycle.concurrency, n_workers), 1, MAX(n_workers, 1));
}

uint64_t recycle_score(const Governor *governor, const Worker *worker)
{
    /* Every worker grows fast as it starts, so growth may at most double a score. */
    uint64_t yield = gain_at_most(governor, worker);
    return yield + MIN(trend_gain(&worker->trend, SCORE_AHEAD_USEC), yield);
}

Decision *recycle_decide(Governor *governor, Action action, Reason reason, Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    Decision *decision = governor_decide(governor, action, reason, worker);

    if (state->cause == REASON_NEAR_MAX)
        decision->limit = worker_max(governor, worker);
    else if (state->cause == REASON_ABOVE_HIGH || state->cause == REASON_LEAKING)
        decision->limit = recycle_high_nominal(governor, worker);
    if (state->cause == REASON_ABOVE_HIGH)
        decision->usec = governor->sample.now_usec - state->above_usec;
    if (state->cause == REASON_MAX_AGE)
        decision->usec = worker_age(governor, worker);
    if (worker->leak.growth > 0)
        decision->growth = worker->leak.growth;
    return decision;
}

bool above_high_for_long(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    uint64_t now = governor->sample.now_usec;
    if (gain_at_most(governor, worker) <= recycle_high(governor, worker)) {
        state->above_usec = 0;
        return false;
    }

    if (state->above_usec == 0)
        state->above_usec = now;
    uint64_t due_usec = more_by(state->above_usec, governor->policy->workers.sustain_usec);
    if (now < due_usec) {
        worker->want.watch = true;
        governor_step_by(governor, MIN(due_usec, now + MAX(MSEC(100), (due_usec - state->above_usec) / 5)));
    }
    return now >= due_usec;
}

/* Why this worker should be recycled even if the workload has room, or REASON_NONE. */
static Reason own_cause(Governor *governor, Worker *worker)
{
    bool above_high = above_high_for_long(governor, worker);

    if (worker->sample.weight >= share_of(worker_max(governor, worker), THRESHOLD_ACTION) &&
        !restart_loop_defers_at_max(governor, worker))
        return REASON_NEAR_MAX;
    if (worker->recycle.requested)
        return REASON_REQUESTED;
    if (above_high && !restart_loop_defers(governor, worker))
        return REASON_ABOVE_HIGH;
    if (above_high) {
        worker->want.watch = true;
        governor_step_by(governor, governor->sample.now_usec + DEFERRED_WATCH_USEC);
    }
    if (worker->leak.due)
        return REASON_LEAKING;
    return worker_is_aged(governor, worker) ? REASON_MAX_AGE : REASON_NONE;
}

/* Ahead of a shortage, only workers that still grow are recycled. command.c has judged a command. */
static bool worker_is_worth_it(const Governor *governor, const Worker *worker)
{
    return gain_is_enough(governor, worker) &&
           (governor->excess > 0 || worker->is_command || settling_grows(worker));
}

/* Why a worker that is due must wait, whether it is busy or not; or REASON_NONE. */
static Reason due_deferral(const Governor *governor, const Worker *worker, uint64_t excess)
{
    if (worker->sample.blocked != REASON_NONE)
        return worker->sample.blocked;
    if (relief_defers(governor, worker, excess))
        return REASON_RELIEF;
    if (window_defers(governor, worker, excess))
        return REASON_WINDOW;
    return lock_is_awaited(governor) && lock_defers(governor, worker) ? REASON_LOCK : REASON_NONE;
}

/* The checks on it start anew after the wait. Only a worker that has used up max_wait keeps that. */
static void checks_suspend(const Governor *governor, RecycleWorker *state)
{
    state->wanted_usec = 0;
    state->busy_seen_usec = governor->sample.now_usec;
    if (state->deferral == REASON_WINDOW ||
        governor->sample.now_usec < more_by(state->busy_usec, governor->policy->recycle.max_wait_usec))
        state->busy_usec = 0;
}

/* Sets each worker's cause. In a shortage, every worker with at least half the top score is a candidate. */
static void causes_assign(Governor *governor, uint64_t excess)
{
    uint64_t top_score = 0;
    if (excess > 0) {
        governor_visit_all(governor);
        gain_assess(governor);
        WORKER_FOREACH(worker, governor)
            if (worker_is_worth_it(governor, worker))
                top_score = MAX(top_score, recycle_score(governor, worker));
    }

    ACTIVE_WORKER_FOREACH(worker, governor) {
        RecycleWorker *state = &worker->recycle;
        if (!worker_is_running(worker))
            continue;

        restart_loop_take_sample(governor, worker);
        /* before_command may have taken it out of service, so recycle it even if the cause has passed. */
        Reason cause = own_cause(governor, worker);
        state->cause = cause == REASON_NONE && state->prepared ? state->cause : cause;
        state->deferral = REASON_NONE;
        if ((state->cause == REASON_NONE || state->cause == REASON_MAX_AGE) && excess > 0) {
            if (gain_expected(governor, worker) == 0)
                state->deferral = REASON_FRESH;
            else if (worker_is_worth_it(governor, worker) && recycle_score(governor, worker) >= top_score / 2)
                state->cause = governor_shortage_cause(governor);
        }

        if (state->cause == REASON_NONE) {
            state->wanted_usec = state->busy_usec = 0;
            if (worker->sample.weight < share_of(recycle_high(governor, worker), THRESHOLD_ACTION) &&
                excess == 0)
                state->logged = REASON_NONE;
        } else if (state->wanted_usec == 0) {
            state->wanted_usec = governor->sample.now_usec;
        }
        if (state->cause != REASON_NONE)
            state->deferral = due_deferral(governor, worker, excess);
        if (state->cause != REASON_NONE && state->deferral == REASON_NONE && worker->is_command)
            state->deferral = command_obstacle(governor, worker);
        if (deferral_is_long(state->deferral))
            checks_suspend(governor, state);
        busy_take_sample(governor, worker);
    }
}

/* Whether to recycle it even if busy. Time in the queue, long in a fleet, does not count for max_wait. */
static bool worker_cannot_wait(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    if (state->cause == REASON_NEAR_MAX || (worker->is_command && command_cannot_wait(governor, worker)))
        return true;
    return state->cause != REASON_LEAKING && busy_known(governor, worker) == REASON_BUSY &&
           governor->sample.now_usec >= more_by(state->busy_usec, governor->policy->recycle.max_wait_usec);
}

static void busy_defer(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    uint64_t now = governor->sample.now_usec;
    uint64_t gap_usec = more_by(SAME_JOB_USEC, governor->policy->recycle.hook_timeout_usec);

    if (state->busy_usec == 0 || now - state->busy_seen_usec > gap_usec)
        state->busy_usec = now;
    state->busy_seen_usec = now;
    if (!worker_cannot_wait(governor, worker)) {
        state->deferral = REASON_BUSY;
        busy_ask(governor, worker);
    }
}

bool worker_is_urgent(const Governor *governor, const Worker *worker)
{
    uint64_t high = recycle_high(governor, worker),
             threshold = share_of(worker_max(governor, worker), THRESHOLD_ACTION);
    return worker->sample.weight >= threshold - less_by(threshold, high) / 2 && threshold != UNLIMITED;
}

/* A shortage is a cause only while there is an excess, unless before_command has already run. */
static bool worker_is_candidate(const Worker *worker, uint64_t excess, Reason deferral)
{
    const RecycleWorker *state = &worker->recycle;
    return state->cause != REASON_NONE && state->deferral == deferral && worker_is_running(worker) &&
           (excess > 0 || state->prepared || !cause_is_shortage(state->cause));
}

static Ranking candidates_rank(const Governor *governor, uint64_t excess, Reason deferral)
{
    Ranking ranking = { 0 };
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (worker_is_candidate(worker, excess, deferral))
            ranking_offer(&ranking, worker, recycle_score(governor, worker));
    return ranking;
}

Worker *candidate_find(const Governor *governor, uint64_t excess, Reason deferral)
{
    return candidates_rank(governor, excess, deferral).places[0].worker;
}

/* Why no worker can be recycled right now, or REASON_NONE. */
static Reason recycle_veto(Governor *governor, size_t n_asked, bool urgent)
{
    const Recycle *recycle = &governor->recycle;
    if (governor->policy->recycle.method == RECYCLE_NONE)
        return REASON_NO_REMEDY;
    if (governor->sample.watch_only)
        return REASON_PAUSED;
    if (recycle->paused)
        return REASON_RECYCLING_PAUSED;
    if (recycle->n_down + n_asked >= recycle_concurrency(governor) ||
        recycle->n_replacements + n_asked >= recycle->replacements_capacity)
        return REASON_TOO_MANY_DOWN;

    uint64_t spacing_usec = governor->policy->recycle.spacing_usec;
    if (!urgent && spacing_usec > 0 && n_asked > ASKED_SPARE)
        return REASON_SPACING;

    uint64_t spaced_usec = more_by(recycle->last_usec, spacing_usec);
    if (!urgent && recycle->last_usec > 0 && governor->sample.now_usec < spaced_usec) {
        governor_step_by(governor, spaced_usec);
        return REASON_SPACING;
    }
    return REASON_NONE;
}

/* Returns false, and defers the recycle, unless the worker is known not to be a master. */
static bool role_allows(Worker *worker)
{
    if (worker->role != ROLE_WORKER)
        worker->recycle.deferral = worker->role == ROLE_UNSURE ? REASON_MAY_BE_MASTER : REASON_ASKING;
    return worker->role == ROLE_WORKER;
}

static void victim_take(Governor *governor, Worker *worker, uint64_t *excess)
{
    lock_note_recycle(governor, worker);
    drain_begin(governor, worker);
    governor->recycle.n_down += worker->recycle.phase != PHASE_WOULD_RECYCLE;
    *excess = less_by(*excess, worker->sample.weight);
}

/* Workers whose busy check is pending. They count towards recycle.concurrency, so that few hooks run. */
typedef struct Asked {
    size_t n;
    uint64_t weight; /* what recycling them would free, leaving out the spare */
} Asked;

/* Recycles the worker, or starts its busy check. Returns the veto if neither is allowed. */
static Reason candidate_try(Governor *governor, Worker *worker, uint64_t *excess, Asked *asked)
{
    uint64_t unmet = less_by(*excess, asked->weight);
    if (!worker_is_candidate(worker, unmet, REASON_NONE))
        return REASON_NONE;

    Reason veto = recycle_veto(governor, asked->n, unmet > 0 || worker_is_urgent(governor, worker));
    if (veto != REASON_NONE)
        return veto;

    worker->recycle.deferral = busy_known(governor, worker);
    if (worker->recycle.deferral == REASON_NONE || worker_cannot_wait(governor, worker)) {
        bool is_worker = role_allows(worker);
        if (is_worker && lock_defers(governor, worker)) {
            worker->recycle.deferral = REASON_LOCK;
        } else if (is_worker) {
            victim_take(governor, worker, excess);
        } else if (worker->role == ROLE_UNCHECKED) {
            asked->n++;
            asked->weight += worker->sample.weight;
        }
    } else {
        busy_ask(governor, worker);
        if (++asked->n > ASKED_SPARE)
            asked->weight += worker->sample.weight;
    }
    return REASON_NONE;
}

/* Tries the candidates from the top score down. Returns the veto that stopped it, if any. */
static Reason victims_choose(Governor *governor, uint64_t *excess)
{
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (worker->recycle.cause != REASON_NONE && worker_is_running(worker) &&
            worker->recycle.deferral == REASON_NONE && busy_known(governor, worker) == REASON_BUSY)
            busy_defer(governor, worker);

    Asked asked = { 0 };
    Ranking ranking;
    do {
        ranking = candidates_rank(governor, less_by(*excess, asked.weight), REASON_NONE);
        ARRAY_FOREACH(place, ranking.places, ranking.n) {
            Reason veto = candidate_try(governor, place->worker, excess, &asked);
            if (veto != REASON_NONE)
                return veto;
        }
    } while (ranking.n == RANKING_SIZE);
    return REASON_NONE;
}

/* In a critical shortage with no idle worker, recycle a busy one rather than let the OOM killer choose. */
static void victim_force(Governor *governor, uint64_t *excess)
{
    const Sample *sample = &governor->sample;
    if (*excess == 0 || governor->shortage != SHORTAGE_CRITICAL ||
        recycle_veto(governor, 0, true) != REASON_NONE)
        return;

    Worker *asked = candidate_find(governor, *excess, REASON_ASKING);
    if (asked && sample->used < share_of(sample->budget, THRESHOLD_KILL))
        return;

    Worker *worker = asked ? asked : candidate_find(governor, *excess, REASON_BUSY);
    if (worker && role_allows(worker))
        victim_take(governor, worker, excess);
}

void recycle_step(Governor *governor)
{
    Recycle *recycle = &governor->recycle;
    recycle->heaviest.n = 0;
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone)
            settling_take_sample(governor, worker);
    projection_step(governor);
    command_step(governor);
    replacements_step(governor);
    last_worker_step(governor);

    /* Workers that are already exiting will free their memory, so recycle no others for it. */
    uint64_t excess = MAX(governor->excess, recycle->projection.excess);
    ACTIVE_WORKER_FOREACH(worker, governor) {
        recycle->n_down += worker->recycle.phase == PHASE_PREPARING;
        drain_step(governor, worker);
        if (worker->recycle.phase != PHASE_RUNNING && !worker->sample.gone && !worker->recycle.stuck)
            excess = less_by(excess, worker->sample.weight);
    }

    lock_review(governor);
    relief_review(governor);
    causes_assign(governor, excess);
    Reason veto = victims_choose(governor, &excess);
    victim_force(governor, &excess);
    relief_step(governor);
    deferrals_explain(governor, veto);
    lock_step(governor);
    ACTIVE_WORKER_FOREACH(worker, governor)
        worker->recycle.between_requests = false;

    Reason obstacle = excess > 0 && governor->excess > 0 ? shortage_obstacle(governor, veto) : REASON_NONE;
    if (obstacle != REASON_NONE && recycle->n_down == 0)
        shortage_explain(governor, obstacle);
    recycle->room_coming = recycle->n_down > 0 || obstacle == REASON_ASKING;
}

bool recycle_worker_is_at_rest(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    return state->phase == PHASE_RUNNING && state->cause == REASON_NONE && state->deferral == REASON_NONE &&
           state->counted && !state->starting && !settling_grows(worker) &&
           recycle_aged_usec(governor, worker) > governor->sample.now_usec + 2 * governor->sample.poll_usec;
}
