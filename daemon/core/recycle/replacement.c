/* Awaits a recycled worker's exit and its replacement, and pauses recycling if replacements do not come. */
#include "core/recycle/recycle-internal.h"

#include "base/text.h"

#define READY_RETRY_USEC SECONDS(1) /* between runs of recycle.ready_command */
#define RETRY_MIN_USEC SECONDS(1)   /* the pause after a worker could not be told to exit; it doubles */
#define RETRY_MAX_USEC MINUTES(1)

/* Pause recycling after three failed unit restarts in a row. For a pool, see last-worker.c. */
#define MISSED_RESTARTS_MAX 3

/* systemd calls a simple service started once it has forked, so a unit must stay up this long to count. */
#define UNIT_PROVEN_USEC SECONDS(1)

#define UNREPLACED_WAIT_USEC                                                                         \
    SECONDS(5)                    /* replaces a longer replace_timeout, once that has passed in vain \
                                   */
#define BIRTH_ERROR_USEC MSEC(50) /* the kernel gives a process's start in clock ticks */

/* A command whose replacement was started beside it has its entry already. */
static Replacement *replacement_provide(Recycle *recycle, const Worker *worker)
{
    if (worker->is_command)
        ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements)
            if (replacement->old_worker == worker && !replacement->closed)
                return replacement;
    if (recycle->n_replacements == recycle->replacements_capacity)
        return NULL;

    recycle->replacements[recycle->n_replacements] = (Replacement){ 0 };
    return &recycle->replacements[recycle->n_replacements++];
}

void replacement_open(Governor *governor, Worker *worker)
{
    Replacement *replacement = replacement_provide(&governor->recycle, worker);
    if (!replacement)
        return;

    Worker *new_worker = replacement->new_worker;
    *replacement = (Replacement){
        .old_worker = worker,
        .new_worker = new_worker,
        .is_command = worker->is_command,
        .pid = worker->pid,
        .identity = worker->identity,
        .weight = worker->sample.weight,
        .shared = worker->sample.shared,
        .signalled_usec = governor->sample.now_usec,
        .host_shared = governor->sample.host_shared,
        .target_weight = starting_target(governor, worker),
        .restart_loop = restart_loop_inherit(governor, worker),
        .expects_new_worker = worker->is_command || (governor->policy->recycle.replace_timeout_usec > 0 &&
                                                     !worker->sample.top_gone),
    };
    string_copy(replacement->name, sizeof(replacement->name), worker_title(worker));
}

void recycle_failed(Governor *governor, pid_t pid, uint64_t identity)
{
    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements)
        if (identity ? replacement->identity == identity : replacement->pid == pid)
            replacement->failed = true;
}

void recycle_forget(Governor *governor, uint64_t identity)
{
    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements)
        if (replacement->identity == identity)
            replacement->expects_new_worker = false;
}

/* The request to exit never reached the worker, so it must not be killed when its grace ends. */
static void drain_cancel(Worker *old_worker)
{
    if (old_worker && old_worker->recycle.phase == PHASE_DRAINING) {
        old_worker->recycle.phase = PHASE_RUNNING;
        old_worker->recycle.requested = old_worker->recycle.prepared = false;
    }
}

void recycle_withdraw(Governor *governor, uint64_t identity)
{
    recycle_forget(governor, identity);
    ARRAY_FOREACH(replacement, governor->recycle.replacements, governor->recycle.n_replacements)
        if (replacement->identity == identity)
            drain_cancel(replacement->old_worker);
}

void recycle_retry(Governor *governor)
{
    Recycle *recycle = &governor->recycle;
    recycle->suspended = recycle->logged_limit_too_low = false;
    recycle->paused = recycle->keeps_last;
    recycle->n_missed = recycle->n_useless = 0;
    recycle->retry_usec = 0;
    recycle->logged = REASON_NONE;
}

void recycle_resume(Governor *governor)
{
    Recycle *recycle = &governor->recycle;
    recycle->keeps_last = false;
    recycle->unreplaced_usec = recycle->started_weight = recycle->exit_usec = 0;
    WORKER_FOREACH(worker, governor)
        worker->recycle.restart_loop.shortage_weight = 0;
    relief_resume(governor);
    recycle_retry(governor);
}

static bool new_worker_has_lasted(Governor *governor, const Worker *worker)
{
    uint64_t proven_usec = worker->born_usec + UNIT_PROVEN_USEC;
    if (governor->sample.now_usec >= proven_usec)
        return true;

    governor_step_by(governor, proven_usec);
    return false;
}

static bool new_worker_is_late(const Governor *governor, const Worker *worker)
{
    const Recycle *recycle = &governor->recycle;
    if (recycle->unreplaced_usec > 0)
        return worker->born_usec + BIRTH_ERROR_USEC >= recycle->unreplaced_usec;
    return recycle->suspended && recycle->retry_usec == 0 && worker->identity == recycle->missed_identity;
}

/* Matches a new worker with an awaited replacement. One that comes after its timeout ends the pause. */
static void new_worker_match(Governor *governor, Worker *worker)
{
    Recycle *recycle = &governor->recycle;
    worker->recycle.counted = true;

    ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements) {
        if (!replacement->new_worker && replacement->expects_new_worker &&
            replacement->identity == worker->identity) {
            replacement->new_worker = worker;
            worker->recycle.starting = true;
            worker->recycle.restart_loop = replacement->restart_loop;
            return;
        }
    }
    if (!new_worker_is_late(governor, worker))
        return;

    worker->recycle.counted = new_worker_has_lasted(governor, worker);
    if (!worker->recycle.counted)
        return;
    if (recycle->paused)
        governor_decide(governor, ACTION_RECYCLED, REASON_RESUMED, worker)->detail =
            "the replacement came late";
    recycle->unreplaced_usec = 0;
    recycle_retry(governor);
}

static bool new_worker_is_ready(Governor *governor, Replacement *replacement)
{
    Worker *worker = replacement->new_worker;
    const RecycleWorker *state = &worker->recycle;
    bool has_lasted = worker->identity == 0 || new_worker_has_lasted(governor, worker);
    if (!governor->policy->recycle.ready_command)
        return (!state->starting || starting_is_over(governor, replacement)) && has_lasted;
    if (!has_lasted)
        return false;
    if (state->answer_usec > 0 && state->answer)
        return true;

    uint64_t ask_usec = state->answer_usec > 0 ? state->answer_usec + READY_RETRY_USEC : 0;
    if (governor->sample.now_usec >= ask_usec)
        worker->want.question = QUESTION_READY;
    else
        governor_step_by(governor, ask_usec);
    return false;
}

static bool replacement_overlaps(const Replacement *replacement)
{
    return replacement->old_worker && replacement->old_worker->recycle.phase == PHASE_OVERLAPPING;
}

static bool new_command_is_ready(Governor *governor, Replacement *replacement)
{
    Worker *worker = replacement->new_worker;
    if (!worker->recycle.starting)
        return true;

    /* With the old one gone, a wait would only hold up the new one's own recycle. */
    bool is_due = worker->recycle.cause != REASON_NONE && new_worker_has_lasted(governor, worker);
    if (!replacement_overlaps(replacement) && (is_due || governor->shortage == SHORTAGE_CRITICAL))
        return true;

    Readiness readiness = worker->sample.readiness;
    bool is_ready = governor->policy->recycle.ready_command || readiness == READINESS_UNKNOWN
                        ? new_worker_is_ready(governor, replacement)
                        : readiness == READINESS_SHOWN && new_worker_has_lasted(governor, worker);
    if (is_ready)
        command_note_ready(governor, worker);
    return is_ready;
}

static void replacement_note_exit(Governor *governor, Replacement *replacement)
{
    Recycle *recycle = &governor->recycle;
    if (replacement->is_command)
        command_note_exit(governor);
    recycle->retry_wait_usec = 0;
    replacement->old_worker = NULL;
    replacement->gone_usec = governor->sample.now_usec;
    /* Workers that happen to be idle exit at once, so a slow exit is forgotten only by degrees. */
    recycle->exit_usec =
        MAX(replacement->gone_usec - replacement->signalled_usec, recycle->exit_usec / 4 * 3);
    recycle->settled_usec = replacement->gone_usec + 2 * governor->policy->pressure.window_usec;

    /* tmpfs files and System V segments outlive their creator, which only the host's Shmem total shows. */
    bool left_behind =
        replacement->shared > replacement->weight / 2 &&
        less_by(replacement->host_shared, governor->sample.host_shared) < replacement->shared / 2;
    recycle->n_useless = left_behind ? recycle->n_useless + 1 : 0;
}

static Decision *replacement_close(Governor *governor, Replacement *replacement, Action action, Reason reason)
{
    Decision *decision = governor_decide(governor, action, reason, NULL);
    decision->pid = replacement->pid;
    decision->name = replacement->name;
    decision->bytes = replacement->weight;
    decision->growth = 0;
    decision->usec = governor->sample.now_usec - replacement->signalled_usec;
    replacement->closed = true;
    return decision;
}

static void replacement_miss(Governor *governor, Replacement *replacement)
{
    Recycle *recycle = &governor->recycle;
    bool is_unready = replacement->new_worker && governor->policy->recycle.ready_command;
    if (replacement->identity != 0 || recycle->unreplaced_usec == 0)
        replacement_close(governor, replacement, ACTION_WARN, REASON_NO_REPLACEMENT)->detail =
            is_unready ? "passed recycle.ready_command" : "came";
    replacement->closed = true;
    /* A command that is no longer restarted would take its container down. */
    if (replacement->is_command)
        return;
    drain_cancel(replacement->old_worker);

    recycle->n_missed++;
    recycle->missed_identity = replacement->identity;
    unsigned max = governor->policy->recycle.method == RECYCLE_RESTART ? MISSED_RESTARTS_MAX : 1;
    if (replacement->identity == 0 && !replacement->new_worker) {
        recycle->unreplaced_usec = replacement->signalled_usec;
    } else if (recycle->n_missed >= max && !recycle->suspended) {
        recycle->suspended = true;
        governor_decide(governor, ACTION_HOLD, REASON_RECYCLING_PAUSED, NULL)->to = recycle->n_missed;
    }
}

/* A pool's worker could not be told to exit. No new worker will come to end the pause, so a timer does. */
static void replacement_postpone(Governor *governor, Replacement *replacement)
{
    uint64_t wait_usec = CLAMP(2 * governor->recycle.retry_wait_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
    governor->recycle.retry_wait_usec = wait_usec;
    replacement_close(governor, replacement, ACTION_WARN, REASON_NOT_TOLD)->usec = wait_usec;
    drain_cancel(replacement->old_worker);
    governor->recycle.suspended = true;
    governor->recycle.retry_usec = governor->sample.now_usec + wait_usec;
}

static void replacement_fill(Governor *governor, Replacement *replacement)
{
    Decision *decision = replacement_close(governor, replacement, ACTION_RECYCLED, REASON_REPLACED);
    decision->worker = replacement->new_worker;
    decision->to = (unsigned)replacement->new_worker->pid;
    replacement->new_worker->recycle.answer_usec = 0;
    governor->recycle.n_missed = 0;
    governor->recycle.unreplaced_usec = 0;
}

static void replacement_await(Governor *governor, Replacement *replacement)
{
    uint64_t timeout_usec = governor->policy->recycle.replace_timeout_usec;
    if (last_worker_is_guarded(governor) && !replacement->new_worker)
        timeout_usec = MIN(timeout_usec, UNREPLACED_WAIT_USEC);

    /* Only ready_command can show that a worker which is there does not serve. */
    uint64_t deadline = more_by(replacement->gone_usec, timeout_usec);
    Worker *worker = replacement->new_worker;
    if (governor->sample.now_usec < deadline)
        governor_step_by(governor, deadline);
    else if (worker && !governor->policy->recycle.ready_command &&
             (worker->identity == 0 || new_worker_has_lasted(governor, worker)))
        replacement_fill(governor, replacement);
    else
        replacement_miss(governor, replacement);
}

static void replacement_step(Governor *governor, Replacement *replacement)
{
    if (replacement->gone_usec == 0 && (!replacement->old_worker || replacement->old_worker->sample.gone))
        replacement_note_exit(governor, replacement);
    if (replacement->new_worker && replacement->new_worker->sample.gone) {
        replacement->new_worker = NULL;
        replacement->failed |= replacement_overlaps(replacement);
    }

    bool filled =
        replacement->new_worker &&
        (replacement->is_command ? new_command_is_ready : new_worker_is_ready)(governor, replacement);
    if (filled)
        replacement->new_worker->recycle.starting = false;

    if (replacement_overlaps(replacement)) {
        overlap_step(governor, replacement);
    } else if (replacement->failed && replacement->old_worker && replacement->identity == 0) {
        replacement_postpone(governor, replacement);
    } else if (replacement->failed) {
        replacement_miss(governor, replacement);
    } else if (replacement->old_worker) {
        replacement->closed = replacement->old_worker->recycle.stuck;
    } else if (filled) {
        replacement_fill(governor, replacement);
    } else if (!replacement->expects_new_worker || governor->sample.watch_only) {
        replacement->closed = true;
    } else {
        replacement_await(governor, replacement);
    }
    if (replacement->new_worker && replacement->closed)
        replacement->new_worker->recycle.starting = false;
}

void replacements_step(Governor *governor)
{
    Recycle *recycle = &governor->recycle;

    if (recycle->retry_usec > governor->sample.now_usec)
        governor_step_by(governor, recycle->retry_usec);
    else if (recycle->retry_usec > 0)
        recycle_retry(governor);

    /* Closed entries were kept until now, since the last step's decisions point to their names. */
    size_t n_open = 0;
    ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements)
        if (!replacement->closed)
            recycle->replacements[n_open++] = *replacement;
    recycle->n_replacements = n_open;

    ACTIVE_WORKER_FOREACH(worker, governor)
        if (!worker->recycle.counted && !worker->is_leader && !worker->sample.gone &&
            !worker->sample.top_gone)
            new_worker_match(governor, worker);

    recycle->n_down = 0;
    ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements) {
        replacement_step(governor, replacement);
        recycle->n_down += !replacement->closed;
        /* The entry can be reused only in the next step, so ask for that at once. */
        if (replacement->closed)
            governor_step_by(governor, governor->sample.now_usec + 1);
    }
}
