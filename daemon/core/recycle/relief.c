/*
 * A recycle for a worker's own limit waits for relief, but one for the budget or for a hard limit never does.
 * So near those, workers are asked a tenth earlier than they would be recycled.
 */
#include "core/recycle/recycle-internal.h"

#define EARLY_SHARE PERCENT(10)  /* of the budget, or of a worker's hard limit */
#define ENOUGH_SHARE PERCENT(10) /* of its weight: a worker that gives less would soon be due again */
#define ASKED_MAX 4              /* at once, since a request may pause a worker or start a program */
#define DOUBLINGS_MAX 8          /* of relief.interval */
#define WATCH_USEC MSEC(100)
#define FALL_OVER_USEC MSEC(500) /* a weight that has not fallen for this long has stopped falling */
#define EXIT_USEC SECONDS(3)     /* the time to leave for a recycle, should relief not help */

static ReliefBackOff *back_off_of(Worker *worker)
{
    return &worker->recycle.restart_loop.relief;
}

static bool relief_is_on(const Governor *governor)
{
    return governor->policy->relief.method != RELIEF_NONE && !governor->sample.watch_only &&
           governor->relief.n_exits < RELIEF_EXITS_MAX;
}

uint64_t relief_threshold(const Governor *governor)
{
    uint64_t budget = governor->sample.budget;
    return budget == UNLIMITED ? UNLIMITED
                               : less_by(governor->action_threshold, share_of(budget, EARLY_SHARE));
}

/* A leader that holds most of the memory is the service itself. */
bool relief_applies_to(const Governor *governor, const Worker *worker)
{
    if (worker->is_leader)
        return worker->pid > 0 && !worker->sample.gone && !worker->is_protected &&
               worker->sample.weight > governor->sample.weight / 2;
    return worker_is_running(worker) && !worker->recycle.prepared &&
           worker->sample.blocked != REASON_LEAVING && worker->sample.blocked != REASON_CONTAINER_PAUSED;
}

bool relief_is_open(const Governor *governor, const Worker *worker)
{
    const ReliefWorker *state = &worker->relief;
    uint64_t now = governor->sample.now_usec;
    /* One that had nothing to give may have by now, if it has grown by a quarter. */
    bool has_grown = state->asked_usec > 0 && worker->sample.weight / 5 > state->asked_weight / 4 &&
                     now >= state->asked_usec + governor->policy->relief.interval_usec;
    return relief_is_on(governor) && relief_applies_to(governor, worker) && state->cause == REASON_NONE &&
           !worker->want.frozen && (has_grown || now >= worker->recycle.restart_loop.relief.next_usec);
}

static bool cause_can_wait(Reason cause)
{
    return cause == REASON_ABOVE_HIGH || cause == REASON_LEAKING;
}

bool relief_defers(const Governor *governor, const Worker *worker, uint64_t excess)
{
    Reason cause = worker->recycle.cause;
    if (!relief_is_on(governor) || !cause_can_wait(cause) || worker->relief.in_vain ||
        (worker->relief.cause == REASON_NONE && !relief_is_open(governor, worker)))
        return false;

    uint64_t ahead_usec = governor->policy->relief.wait_usec + EXIT_USEC;
    uint64_t used = more_by(governor->sample.used, trend_gain(&governor->trend, ahead_usec));
    uint64_t weight = more_by(worker->sample.weight, trend_gain(&worker->trend, ahead_usec));
    return excess == 0 && used < governor->action_threshold && !worker_is_urgent(governor, worker) &&
           weight < share_of(worker_max(governor, worker), THRESHOLD_ACTION);
}

void relief_answer(Worker *worker, bool delivered, uint64_t now_usec)
{
    worker->relief.delivered_usec = now_usec;
    worker->relief.failed = !delivered;
}

void relief_resume(Governor *governor)
{
    governor->relief.n_exits = 0;
    WORKER_FOREACH(worker, governor)
        *back_off_of(worker) = (ReliefBackOff){ 0 };
}

static void request_watch(Governor *governor, Worker *worker)
{
    governor->relief.n_asked++;
    worker_activate(governor, worker);
    worker->want.watch = true;
    governor_step_by(governor, governor->sample.now_usec + MAX(WATCH_USEC, MSEC(governor->n_workers) / 2));
}

static void request_close(Governor *governor, Worker *worker, bool helped)
{
    ReliefBackOff *back_off = back_off_of(worker);
    back_off->n_failed = helped ? 0 : MIN(back_off->n_failed + 1, DOUBLINGS_MAX);
    back_off->next_usec =
        governor->sample.now_usec + (governor->policy->relief.interval_usec << back_off->n_failed);
    worker->relief.in_vain = !helped && cause_can_wait(worker->recycle.cause);
    worker->relief.cause = REASON_NONE;
}

static bool request_has_helped(const Governor *governor, const Worker *worker)
{
    const ReliefWorker *state = &worker->relief;
    if (worker->sample.weight > state->asked_weight - share_of(state->asked_weight, ENOUGH_SHARE))
        return false;
    return state->cause != REASON_ABOVE_HIGH || worker->sample.weight <= recycle_high(governor, worker);
}

static void request_judge(Governor *governor, Worker *worker, bool helped)
{
    const ReliefWorker *state = &worker->relief;
    Decision *decision = helped ? governor_decide(governor, ACTION_RELIEVED, REASON_GAVE_BACK, worker)
                                : governor_decide(governor, ACTION_WARN, REASON_NOT_RELIEVED, worker);
    decision->amount = less_by(state->asked_weight, worker->sample.weight);
    decision->usec = less_by(helped ? state->low_usec : governor->sample.now_usec, state->asked_usec);
    decision->growth = 0;
    decision->routine = !helped && back_off_of(worker)->n_failed > 0;
    governor->relief.n_exits = 0;
    request_close(governor, worker, helped);
    if (helped)
        leak_choose_anew(worker);
}

/* Workers that were asked together count as one, since their master may have ended them all. */
static void exit_note(Governor *governor, Worker *worker)
{
    Relief *relief = &governor->relief;
    governor_decide(governor, ACTION_WARN, REASON_EXITED_WHEN_ASKED, worker);
    relief->n_exits += worker->relief.asked_usec >= relief->exit_usec;
    relief->exit_usec = governor->sample.now_usec;
}

/* A fall on request does not end a leak. If it hid the growth, recycles that must start early would not. */
static void fall_note(Worker *worker)
{
    ReliefWorker *state = &worker->relief;
    Settling *settling = &worker->recycle.settling;
    state->lowest_weight = settling->level = worker->sample.weight;
    state->low_usec = settling->level_usec = worker->sample.usec;
    worker->trend.fast = MAX(worker->trend.fast, state->asked_rate);
}

static void request_follow(Governor *governor, Worker *worker)
{
    ReliefWorker *state = &worker->relief;
    uint64_t now = governor->sample.now_usec;
    if (worker->recycle.phase != PHASE_RUNNING || worker->sample.dissolved) {
        state->cause = REASON_NONE;
        return;
    }
    if (state->failed || governor_observes(governor)) {
        request_close(governor, worker, false);
        return;
    }
    if (worker->sample.gone || worker->sample.weight == 0) {
        /* Otherwise memgov or systemd is stopping it. */
        if (!governor->sample.watch_only && !worker->is_protected)
            exit_note(governor, worker);
        request_close(governor, worker, false);
        return;
    }

    if (worker->sample.weight < state->lowest_weight - state->lowest_weight / 100)
        fall_note(worker);
    bool helped = request_has_helped(governor, worker);
    bool is_over = helped || now >= state->delivered_usec + governor->policy->relief.wait_usec;
    if (state->delivered_usec > 0 && is_over && worker->sample.usec >= state->low_usec + FALL_OVER_USEC)
        request_judge(governor, worker, helped);
    else
        request_watch(governor, worker);
}

void relief_review(Governor *governor)
{
    if (governor->relief.n_asked == 0)
        return;

    governor->relief.n_asked = 0;
    WORKER_FOREACH(worker, governor)
        if (worker->relief.cause != REASON_NONE)
            request_follow(governor, worker);
}

/* Why a worker should be asked even if the workload has room, or REASON_NONE. */
static Reason own_need(Governor *governor, Worker *worker)
{
    Reason cause = worker->recycle.cause;
    if (cause_can_wait(cause))
        return cause;
    if (worker->is_leader)
        return above_high_for_long(governor, worker) ? REASON_ABOVE_HIGH : REASON_NONE;
    return worker->sample.weight >= share_of(worker_max(governor, worker), THRESHOLD_ACTION - EARLY_SHARE)
               ? REASON_NEAR_MAX
               : REASON_NONE;
}

/* One that is mostly in swap would have to read its heap back first. */
static bool worker_could_make_room(const Governor *governor, const Worker *worker)
{
    return worker->sample.resident > governor->sample.used / 8 / governor->n_workers &&
           worker->sample.resident > worker->sample.weight / 2;
}

static void request_open(Governor *governor, Worker *worker, Reason cause)
{
    uint64_t now = governor->sample.now_usec, weight = worker->sample.weight;
    Decision *decision = governor_decide(governor, ACTION_RELIEF, cause, worker);
    decision->routine = back_off_of(worker)->n_failed > 0;
    if (cause == REASON_NEAR_MAX)
        decision->limit = worker_max(governor, worker);
    if (cause == REASON_ABOVE_HIGH) {
        decision->limit = recycle_high_nominal(governor, worker);
        decision->usec = now - worker->recycle.above_usec;
    }

    worker->relief = (ReliefWorker){ .cause = cause,
                                     .in_vain = worker->relief.in_vain,
                                     .asked_usec = now,
                                     .asked_weight = weight,
                                     .asked_rate = worker->trend.fast,
                                     .lowest_weight = weight,
                                     .low_usec = now };
    request_watch(governor, worker);
}

void relief_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (!relief_is_on(governor))
        return;

    uint64_t need = MAX(less_by(sample->used, relief_threshold(governor)), sample->host_shortfall);
    WORKER_FOREACH(worker, governor)
        if (worker_was_told(worker) && !worker->sample.gone && !worker->recycle.stuck)
            need = less_by(need, worker->sample.weight);

    Ranking ranking = { 0 };
    WORKER_FOREACH(worker, governor)
        if (relief_applies_to(governor, worker) &&
            (own_need(governor, worker) != REASON_NONE ||
             (need > 0 && worker_could_make_room(governor, worker))) &&
            relief_is_open(governor, worker))
            ranking_offer(&ranking, worker, worker->sample.weight);

    ARRAY_FOREACH(place, ranking.places, MIN(ranking.n, less_by(ASKED_MAX, governor->relief.n_asked))) {
        Reason cause = own_need(governor, place->worker);
        request_open(governor, place->worker,
                     cause != REASON_NONE ? cause : governor_shortage_cause(governor));
    }
}
