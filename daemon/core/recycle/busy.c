/* Finds out whether a worker is busy, from its CPU time, its processes, a hook or its connections. */
#include "core/recycle/recycle-internal.h"

#define CPU_WINDOW_USEC MSEC(200)  /* long enough to span many clock ticks */
#define CPU_BUSY_SHARE PERCENT(5)  /* not zero, since an idle runtime still runs its timers */
#define IDLE_VALID_USEC MSEC(500)  /* an idle worker may take a job at any moment, so this answer expires */
#define BUSY_VALID_USEC SECONDS(2) /* limits how often the hook runs for a busy worker */

/* The checks to run: none if the policy never recycles. */
static unsigned busy_checks(const Policy *policy)
{
    return policy->recycle.method == RECYCLE_NONE ? 0 : policy->recycle.busy;
}

void worker_answer(Worker *worker, bool yes, uint64_t now_usec)
{
    worker->want.question = QUESTION_NONE;
    worker->recycle.answer = yes;
    worker->recycle.answer_usec = now_usec;
}

void worker_answer_connections(Worker *worker, bool serving, uint64_t now_usec)
{
    worker->want.connections = false;
    worker->recycle.serving_usec = serving ? now_usec : 0;
    worker->recycle.between_requests = !serving;
}

void busy_take_sample(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    const WorkerSample *sample = &worker->sample;

    if (state->cause == REASON_NONE || deferral_is_long(state->deferral) ||
        !(busy_checks(governor->policy) & BUSY_CPU)) {
        state->cpu_mark_usec = state->cpu_verdict_usec = 0;
        return;
    }

    /* This sample's CPU time is stale, since want.cpu was not set for it. Start from the next one. */
    worker->want.cpu = worker->want.watch = true;
    if (state->wanted_usec == governor->sample.now_usec) {
        governor_step_by(governor, governor->sample.now_usec + 1);
        return;
    }

    uint64_t elapsed = sample->usec - state->cpu_mark_usec;
    if (state->cpu_mark_usec == 0 || elapsed >= CPU_WINDOW_USEC) {
        if (state->cpu_mark_usec > 0) {
            state->cpu_busy = less_by(sample->cpu_usec, state->cpu_mark) > share_of(elapsed, CPU_BUSY_SHARE);
            state->cpu_verdict_usec = sample->usec;
        }
        state->cpu_mark_usec = sample->usec;
        state->cpu_mark = sample->cpu_usec;
    }
    governor_step_by(governor,
                     MAX(state->cpu_mark_usec + CPU_WINDOW_USEC, governor->sample.now_usec + MSEC(10)));
}

/* The result of the checks that need no hook, with the same values as busy_known(). */
static Reason busy_measured(const Policy *policy, const Worker *worker)
{
    if ((busy_checks(policy) & BUSY_CHILDREN) && worker->sample.uncounted)
        return REASON_ASKING;
    if ((busy_checks(policy) & BUSY_CHILDREN) && worker->sample.n_processes > policy->recycle.idle_processes)
        return REASON_BUSY;
    if (!(busy_checks(policy) & BUSY_CPU))
        return REASON_NONE;

    /* A held or frozen worker uses no CPU, however much it has to do. */
    if (worker->recycle.cpu_busy || worker->limits.held_usec > 0 || worker->want.frozen)
        return REASON_BUSY;
    return worker->recycle.cpu_verdict_usec > 0 ? REASON_NONE : REASON_ASKING;
}

/* The same, with recycle.busy_command. */
static Reason busy_answered(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    Reason measured = busy_measured(governor->policy, worker);
    if (measured != REASON_NONE || !(busy_checks(governor->policy) & BUSY_COMMAND))
        return measured;

    uint64_t valid_usec = state->answer ? BUSY_VALID_USEC : IDLE_VALID_USEC;
    if (state->answer_usec == 0 || governor->sample.now_usec >= state->answer_usec + valid_usec)
        return REASON_ASKING;
    return state->answer ? REASON_BUSY : REASON_NONE;
}

/* Connections come last, since what they show lasts the shortest. */
Reason busy_known(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    Reason answered = busy_answered(governor, worker);
    if (answered != REASON_NONE || !(busy_checks(governor->policy) & BUSY_CONNECTIONS) ||
        state->between_requests)
        return answered;

    bool is_recent =
        state->serving_usec > 0 && governor->sample.now_usec < state->serving_usec + BUSY_VALID_USEC;
    return is_recent ? REASON_BUSY : REASON_ASKING;
}

void busy_ask(Governor *governor, Worker *worker)
{
    if (busy_measured(governor->policy, worker) != REASON_NONE)
        return;

    Reason answered = busy_answered(governor, worker);
    if (answered == REASON_ASKING && worker->want.question == QUESTION_NONE)
        worker->want.question = QUESTION_BUSY;
    worker->want.connections = answered == REASON_NONE && (busy_checks(governor->policy) & BUSY_CONNECTIONS);
}
