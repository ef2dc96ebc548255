/* Starts a command's replacement beside it, and tells the command to exit only once that is ready. */
#include "core/recycle/recycle-internal.h"

#define RETRY_MIN_USEC SECONDS(1) /* the pause after a replacement failed to start; it doubles */
#define RETRY_MAX_USEC MINUTES(1)

void overlap_begin(Governor *governor, Worker *worker)
{
    worker->recycle.phase = PHASE_OVERLAPPING;
    governor->recycle.command.next_start_usec = 0;
    replacement_open(governor, worker);
}

/* The old command serves on. */
static void overlap_cancel(Governor *governor, Replacement *replacement)
{
    RecycleWorker *state = &replacement->old_worker->recycle;
    if (replacement->new_worker)
        recycle_dismiss(governor, replacement->new_worker);
    replacement->old_worker->want.question = QUESTION_NONE;
    state->phase = PHASE_RUNNING;
    state->requested = false;
    replacement->closed = true;
}

static void overlap_fail(Governor *governor, Replacement *replacement, const char *why)
{
    CommandHistory *history = &governor->recycle.command;
    history->retry_wait_usec = CLAMP(2 * history->retry_wait_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    history->retry_usec = governor->sample.now_usec + history->retry_wait_usec;

    Decision *decision = governor_decide(governor, ACTION_WARN, REASON_START_FAILED, replacement->old_worker);
    decision->usec = history->retry_wait_usec;
    decision->detail = why;
    overlap_cancel(governor, replacement);
    replacement->old_worker->recycle.logged = REASON_BACKING_OFF;
}

/* It was idle when the replacement was started, but may have taken work since. */
static bool old_worker_may_go(Governor *governor, Worker *worker)
{
    RecycleWorker *state = &worker->recycle;
    uint64_t now = governor->sample.now_usec;
    state->deferral = busy_known(governor, worker);
    if (state->deferral == REASON_ASKING)
        busy_ask(governor, worker);
    else if (state->deferral == REASON_BUSY && state->busy_usec == 0)
        state->busy_usec = now;
    return state->deferral == REASON_NONE ||
           (state->busy_usec > 0 &&
            now >= more_by(state->busy_usec, governor->policy->recycle.max_wait_usec));
}

static bool room_is_gone(const Governor *governor, const Worker *worker)
{
    return governor->sample.used >= command_overlap_limit(governor, worker) ||
           governor->sample.host_shortfall > 0 ||
           worker->sample.weight >= share_of(governor->policy->workers.max, THRESHOLD_ACTION);
}

void overlap_step(Governor *governor, Replacement *replacement)
{
    Worker *old_worker = replacement->old_worker;
    const Worker *new_worker = replacement->new_worker;
    uint64_t deadline = more_by(replacement->signalled_usec, governor->policy->recycle.replace_timeout_usec);
    bool is_ready = new_worker && !new_worker->recycle.starting;

    busy_take_sample(governor, old_worker);
    if (governor->sample.watch_only)
        overlap_cancel(governor, replacement);
    else if (replacement->failed || (new_worker && new_worker->sample.top_gone))
        overlap_fail(governor, replacement, "the new process ended");
    else if (old_worker->sample.top_gone || room_is_gone(governor, old_worker) ||
             (is_ready && old_worker_may_go(governor, old_worker)))
        drain_tell(governor, old_worker);
    else if (!is_ready && governor->sample.now_usec >= deadline)
        overlap_fail(governor, replacement, "it was not ready within recycle.replace_timeout");
}
