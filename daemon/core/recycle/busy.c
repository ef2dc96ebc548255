/* Whether a worker is in the middle of something. */
#include "core/recycle/recycle-internal.h"

#define CPU_WINDOW_USEC MSEC(200)
#define CPU_BUSY_SHARE PERCENT(5)

/* An idle worker may take a job at any moment, so that answer is good only briefly. */
#define IDLE_HOLDS_USEC MSEC(500)
#define BUSY_HOLDS_USEC SECONDS(2)

/* Where nobody is recycled, being busy spares nobody. */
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

void busy_take_sample(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    const WorkerSample *sample = &worker->sample;

    if (state->cause == REASON_NONE || !(busy_checks(governor->policy) & BUSY_CPU)) {
        state->cpu_mark_usec = state->cpu_verdict_usec = 0;
        return;
    }

    /* The first sample after asking is the first whose CPU time is current. */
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

/* What the checks that need no hook say. */
static Reason busy_measured(const Policy *policy, const Worker *worker)
{
    if ((busy_checks(policy) & BUSY_CHILDREN) && worker->sample.uncounted)
        return REASON_ASKING;
    if ((busy_checks(policy) & BUSY_CHILDREN) && worker->sample.n_processes > policy->recycle.idle_processes)
        return REASON_BUSY;
    if (!(busy_checks(policy) & BUSY_CPU))
        return REASON_NONE;

    /* A worker that memgov holds uses no CPU, however much it has to do. */
    if (worker->recycle.cpu_busy || worker->limits.held_usec > 0 || worker->want.frozen)
        return REASON_BUSY;
    return worker->recycle.cpu_verdict_usec > 0 ? REASON_NONE : REASON_ASKING;
}

Reason busy_known(const Governor *governor, const Worker *worker)
{
    const RecycleWorker *state = &worker->recycle;
    Reason measured = busy_measured(governor->policy, worker);
    if (measured != REASON_NONE || !(busy_checks(governor->policy) & BUSY_COMMAND))
        return measured;

    uint64_t holds = state->answer ? BUSY_HOLDS_USEC : IDLE_HOLDS_USEC;
    if (state->answer_usec == 0 || governor->sample.now_usec >= state->answer_usec + holds)
        return REASON_ASKING;
    return state->answer ? REASON_BUSY : REASON_NONE;
}

void busy_ask(Governor *governor, Worker *worker)
{
    if (busy_measured(governor->policy, worker) == REASON_NONE && worker->want.question == QUESTION_NONE)
        worker->want.question = QUESTION_BUSY;
}
