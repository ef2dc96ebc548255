/* Takes a chosen worker through before_command, the request to exit, its grace and, if need be, the kill. */
#include "core/recycle/recycle-internal.h"

#define WATCH_USEC MSEC(100)
#define WATCH_MAX_USEC MSEC(750)
#define KILL_AHEAD_USEC MSEC(50)      /* on a busy machine, a step may come this late */
#define EXIT_ALLOWANCE MIB(8)         /* what exit handlers may allocate without counting as growth */
#define KILL_TIMEOUT_USEC SECONDS(30) /* enough to free many GiB; later, it is stuck or not ours to kill */

static Reason skipped_reason(const Worker *worker)
{
    if (worker->is_protected)
        return REASON_PROTECTED;
    if (worker->recycle.phase != PHASE_RUNNING)
        return REASON_LEAVING;
    return worker->recycle.deferral != REASON_NONE ? worker->recycle.deferral : REASON_LIGHTER;
}

static void skipped_list(Governor *governor, Decision *decision)
{
    Ranking *heaviest = &governor->recycle.heaviest;
    if (heaviest->n == 0)
        WORKER_FOREACH(worker, governor)
            if (!worker->is_leader && !worker->sample.gone)
                ranking_offer(heaviest, worker, recycle_score(governor, worker));

    size_t n = 0;
    ARRAY_FOREACH(place, heaviest->places, heaviest->n)
        if (place->worker != decision->worker && n < DECISION_SKIPPED_MAX)
            decision->skipped[n++] = (Skipped){ place->worker, skipped_reason(place->worker) };
}

void drain_tell(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    Decision *decision = recycle_decide(governor, ACTION_RECYCLE, state->cause, worker);
    if (state->deferral == REASON_BUSY)
        decision->detail = "it is busy, but cannot wait any longer";
    skipped_list(governor, decision);

    state->signalled_usec = governor->recycle.last_usec = governor->sample.now_usec;
    state->signalled_weight = worker->sample.weight;
    if (governor_observes(governor)) {
        state->phase = PHASE_WOULD_RECYCLE;
        return;
    }

    if (worker->is_command)
        command_note_recycle(governor, worker);

    /* If the top process is gone, only its descendants are left to signal. */
    state->phase = worker->sample.top_gone ? PHASE_SWEEPING : PHASE_DRAINING;
    worker->want.frozen = false;
    worker->want.question = QUESTION_NONE;
    projection_note_recycle(governor, worker);
    replacement_open(governor, worker);
}

void recycle_dismiss(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    if (worker_was_told(worker))
        return;

    state->phase = PHASE_DRAINING;
    state->signalled_usec = governor->sample.now_usec;
    state->signalled_weight = worker->sample.weight;
    worker->want.question = QUESTION_NONE;
}

/* Polls less often with many workers: each step costs more, and the exit causes a step anyway. */
static void drain_watch(Governor *governor, Worker *worker)
{
    worker->want.watch = true;
    governor_step_by(governor, governor->sample.now_usec +
                                   CLAMP(MSEC(governor->n_workers), WATCH_USEC, WATCH_MAX_USEC));
}

void drain_begin(Governor *governor, Worker *worker)
{
    drain_watch(governor, worker);

    if (governor->policy->recycle.before_command && !worker->recycle.prepared &&
        !governor_observes(governor) && governor->shortage != SHORTAGE_CRITICAL) {
        worker->recycle.phase = PHASE_PREPARING;
        worker->want.question = QUESTION_BEFORE;
    } else if (command_may_overlap(governor, worker)) {
        overlap_begin(governor, worker);
    } else {
        drain_tell(governor, worker);
    }
}

/* Waits for before_command. Then the worker is judged again, as it may be busy by now, or newly protected. */
static void prepare_step(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    if (governor->sample.watch_only || worker->is_protected || last_worker_is_left(governor) ||
        governor->policy->recycle.method == RECYCLE_NONE) {
        worker->want.question = QUESTION_NONE;
        state->phase = PHASE_RUNNING;
        governor->recycle.n_down--;
    } else if (governor->shortage == SHORTAGE_CRITICAL) {
        drain_tell(governor, worker);
    } else if (worker->want.question == QUESTION_NONE) {
        state->prepared = true;
        state->answer_usec = 0;
        state->phase = PHASE_RUNNING;
        governor->recycle.n_down--;
    }
}

/* An OOM kill is imminent, and the kernel might choose another worker, or in a container all of them. */
static bool worker_breaks_budget(const Governor *governor, const Worker *worker)
{
    const Sample *sample = &governor->sample;
    uint64_t threshold = share_of(sample->budget, THRESHOLD_KILL);
    if (!worker->is_command)
        return sample->used >= threshold &&
               worker->sample.weight > worker->recycle.signalled_weight + EXIT_ALLOWANCE;

    /* Whether it grows or its replacement does, only its exit can make room. */
    return governor->trend.grew_usec > worker->recycle.signalled_usec &&
           trend_flat_usec(&governor->trend) < WATCH_USEC &&
           sample->used + trend_gain(&governor->trend, KILL_AHEAD_USEC) >= threshold;
}

static Reason kill_reason(const Governor *governor, const Worker *worker)
{
    const Sample *sample = &governor->sample;
    const RecycleWorker *state = &worker->recycle;

    if (worker->sample.killed_by_restart)
        return REASON_NONE;
    if (sample->now_usec >= more_by(state->signalled_usec, governor->policy->recycle.grace_usec))
        return REASON_GRACE_ENDED;
    return worker_breaks_budget(governor, worker) ? REASON_BREAKS_BUDGET : REASON_NONE;
}

void drain_step(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    if (state->phase == PHASE_RUNNING || state->phase == PHASE_WOULD_RECYCLE || state->stuck ||
        worker->sample.gone)
        return;

    worker->want.frozen = false;
    drain_watch(governor, worker);
    if (state->phase == PHASE_PREPARING) {
        prepare_step(governor, worker);
        return;
    }
    if (state->phase == PHASE_KILLED && governor->sample.now_usec >= state->killed_usec + KILL_TIMEOUT_USEC) {
        governor_decide(governor, ACTION_WARN, REASON_WILL_NOT_DIE, worker)->usec = KILL_TIMEOUT_USEC;
        state->stuck = true;
    }
    if (state->phase == PHASE_KILLED || state->phase == PHASE_OVERLAPPING || governor->sample.watch_only)
        return;

    Reason reason = kill_reason(governor, worker);
    if (reason != REASON_NONE) {
        governor_decide(governor, ACTION_KILL, reason, worker)->usec =
            governor->sample.now_usec - state->signalled_usec;
        state->phase = PHASE_KILLED;
        state->killed_usec = governor->sample.now_usec;
    } else if (state->phase == PHASE_DRAINING && worker->sample.top_gone &&
               (governor->policy->recycle.method != RECYCLE_RESTART || worker->identity == 0)) {
        governor_decide(governor, ACTION_KILL, REASON_LEFT_BEHIND, worker);
        state->phase = PHASE_SWEEPING;
    }
}
