/* Sentences on what memgov would do next. Any user may read them, so they hold no names or commands. */
#include "control/status.h"
#include "events/event.h"

static const char *const phrases[N_REASONS] = {
    [REASON_ABOVE_HIGH] = "it is above workers.high",
    [REASON_NEAR_MAX] = "it is near its hard limit",
    [REASON_NEAR_BUDGET] = "the workload is near its budget",
    [REASON_PRESSURE] = "the workload stalls on memory",
    [REASON_LEAKING] = "it leaks",
    [REASON_HOST_SHORT] = "the host is short of memory",
    [REASON_REQUESTED] = "the operator asked for it",
    [REASON_MAX_AGE] = "it has reached recycle.max_age",

    [REASON_BUSY] = "it is busy, and may finish first",
    [REASON_ASKING] = "a check on it is still running",
    [REASON_RELIEF] = "it is asked to give memory back first",
    [REASON_MAY_BE_MASTER] = "it may be a master",
    [REASON_PROTECTED] = "it is protected",
    [REASON_LEAVING] = "it is already exiting",
    [REASON_LIGHTER] = "it would free less",
    [REASON_FRESH] = "its replacement would weigh as much",
    [REASON_TOO_MANY_DOWN] = "recycle.concurrency allows no more to be down",
    [REASON_START_LIMIT] = "one more start could be the last that systemd's start limit allows",
    [REASON_NOT_RESTARTABLE] = "systemd cannot restart a scope",
    [REASON_AUTO_REMOVE] = "it was started with --rm, so stopping it would remove it",
    [REASON_NO_ENGINE] = "its engine does not answer",
    [REASON_CONTAINER_PAUSED] = "somebody has paused it",
    [REASON_BACKING_OFF] = "the command was started only a moment ago",
    [REASON_SPACING] = "recycle.spacing has not passed since the last one",
    [REASON_WINDOW] = "it can wait for recycle.window",
    [REASON_LOCK] = "it waits for the lock of recycle.lock_command",
    [REASON_LIMIT_TOO_LOW] = "workers.high is below the size of a fresh worker",
    [REASON_NO_REMEDY] = "recycle.method is none",
    [REASON_PAUSED] = "the workload is paused",
    [REASON_RECYCLING_PAUSED] = "replacements did not come, so recycling is paused",
};

const char *reason_phrase(const char *code)
{
    for (Reason reason = 0; reason < N_REASONS; reason++)
        if (streq(reason_code(reason), code))
            return phrases[reason];
    return NULL;
}

static const char *phrase_of(Reason reason)
{
    return phrases[reason] ? phrases[reason] : reason_code(reason);
}

static const char *recycle_words(const Governor *governor)
{
    if (governor->policy->recycle.method == RECYCLE_NONE)
        return "named in a warning (recycle.method is none)";
    return governor_observes(governor) ? "logged as due (mode is observe)" : "recycled";
}

static void leaving_next_action(const Governor *governor, const RecycleWorker *state, Text *out)
{
    uint64_t end_usec = more_by(state->signalled_usec, governor->policy->recycle.grace_usec);
    if (state->phase == PHASE_PREPARING) {
        text_addf(out, "it is recycled once before_command has run, since %s", phrase_of(state->cause));
    } else if (state->phase == PHASE_OVERLAPPING) {
        text_addf(out, "it is told to exit once its replacement is ready, since %s", phrase_of(state->cause));
    } else if (state->phase == PHASE_KILLED) {
        text_add(out, "it was killed, and its memory is being freed");
    } else if (state->phase == PHASE_WOULD_RECYCLE) {
        text_addf(out, "it would have been recycled, since %s, but mode is observe", phrase_of(state->cause));
    } else {
        text_addf(out, "it was told to exit, since %s", phrase_of(state->cause));
        if (end_usec != NEVER)
            text_addf(out, "; what is left of it in %s is killed",
                      format_time(less_by(end_usec, governor->sample.now_usec)).text);
    }
}

static void window_opening_add(const Governor *governor, Text *out)
{
    text_addf(out, ", which opens on %s, in %s", governor->sample.window_opens.text,
              format_time(governor->sample.window_wait_usec).text);
}

static void due_next_action(const Governor *governor, const RecycleWorker *state, Text *out)
{
    uint64_t end_usec = more_by(state->busy_usec, governor->policy->recycle.max_wait_usec);
    text_addf(out, "it is due to be recycled, since %s", phrase_of(state->cause));
    if (state->deferral != REASON_NONE)
        text_addf(out, ", but %s", phrase_of(state->deferral));
    if (state->deferral == REASON_WINDOW)
        window_opening_add(governor, out);
    if (state->deferral == REASON_BUSY && state->cause != REASON_LEAKING && end_usec != NEVER)
        text_addf(out, "; it has %s to do so",
                  format_time(less_by(end_usec, governor->sample.now_usec)).text);
}

static void running_next_action(const Governor *governor, const Worker *worker, Text *out)
{
    WorkerStatus status = worker_status(governor, worker);
    if (status.limit == UNLIMITED) {
        text_addf(out, "it has no limit of its own%s; near the budget, the heaviest worker is %s",
                  status.basis ? " yet" : "", recycle_words(governor));
    } else {
        text_addf(out, "it is %s once it ", recycle_words(governor));
        if (status.basis && status.limit == auto_high_limit(worker))
            text_addf(out, "is above %s and has grown steadily to there", format_size(status.limit).text);
        else if (status.limit == recycle_high(governor, worker))
            text_addf(out, "has been above %s for %s", format_size(status.limit).text,
                      format_time(governor->policy->workers.sustain_usec).text);
        else
            text_addf(out, "reaches %s, near %s", format_size(status.limit).text,
                      worker_max(governor, worker) < governor->policy->workers.max ? "its own memory limit"
                                                                                   : "workers.max");
    }

    if (status.left_usec != NEVER && status.left_usec > 0)
        text_addf(out, "; %s %s, it has about %s left", worker->leak.growth > 0 ? "leaking" : "growing",
                  format_rate(status.growth).text, format_time(status.left_usec).text);
    uint64_t aged_usec = recycle_aged_usec(governor, worker);
    if (aged_usec != NEVER && governor->policy->recycle.method != RECYCLE_NONE)
        text_addf(out, "; in %s it is due for recycle.max_age",
                  format_time(less_by(aged_usec, governor->sample.now_usec)).text);
    if (relief_is_open(governor, worker))
        text_add(out, "; it would first be asked to give memory back");
    if (governor->sample.watch_only)
        text_add(out, "; but not while the workload is paused");
}

void worker_next_action(const Governor *governor, const Worker *worker, Text *out)
{
    if (worker->is_leader)
        text_addf(out, "it is the leader, which is never recycled%s",
                  relief_is_open(governor, worker) ? ", but may be asked to give memory back" : "");
    else if (worker->recycle.phase != PHASE_RUNNING)
        leaving_next_action(governor, &worker->recycle, out);
    else if (worker_is_being_stopped(governor, worker))
        text_add(out, worker->unit ? "systemd is stopping it, and memgov leaves it alone" : "it has stopped");
    else if (worker->is_protected)
        text_add(out, "it matches workers.protect, so it is never touched");
    else if (worker->recycle.cause != REASON_NONE)
        due_next_action(governor, &worker->recycle, out);
    else if (worker->want.frozen)
        text_add(out, "it is frozen, and is thawed when there is room");
    else if (worker->limits.held_usec > 0)
        text_addf(out, "it is held at its limit until there is room, for at most %s",
                  format_time(governor->policy->workers.max_stall_usec).text);
    else
        running_next_action(governor, worker, out);
}

static void allowed_actions_add(const Governor *governor, Text *out)
{
    const Policy *policy = governor->policy;
    bool has_cgroups = governor->sample.enforced || policy_matches_fleet(policy);
    const struct {
        bool allowed;
        const char *words;
    } actions[] = {
        { policy->reclaim.enabled && has_cgroups && governor->sample.swap_free > 0, "page out idle workers" },
        { policy->throttle.method != THROTTLE_NONE, "lower parallelism" },
        { policy->recycle.method != RECYCLE_NONE, "recycle the heaviest worker" },
    };
    text_add(out, "warn");
    ARRAY_FOREACH(action, actions, ELEMENTSOF(actions))
        if (action->allowed)
            text_addf(out, ", %s", action->words);
}

static void waiting_workers_add(const Governor *governor, Reason deferral, const char *key, Text *out)
{
    size_t n = 0;
    WORKER_FOREACH(worker, governor)
        n += worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING &&
             worker->recycle.deferral == deferral;
    if (n > 0)
        text_addf(out, "; %zu %s for %s", n, n == 1 ? "recycle waits" : "recycles wait", key);
    if (n > 0 && deferral == REASON_WINDOW)
        window_opening_add(governor, out);
}

void workload_next_action(const Governor *governor, Text *out)
{
    if (governor->sample.watch_only) {
        text_add(out, "nothing is done until 'memgov resume'; hard limits stay in force");
    } else if (governor_is_empty(governor) && governor->sample.n_shed > 0) {
        text_add(out, "it is started again when the host has room");
    } else if (governor_is_empty(governor)) {
        text_add(out, "nothing that it matches is running");
    } else if (governor->recycle.paused) {
        text_add(out,
                 "replacements did not come, so no worker is recycled until one does, or 'memgov resume'");
    } else if (governor->policy->workload.warn_only) {
        text_add(out, "memgov only warns, and sets no limit");
    } else if (governor->sample.budget == UNLIMITED) {
        text_add(out, "it has no budget, so only each worker's own limits count");
    } else {
        text_addf(out, "%s %s in use, memgov %s ", governor->shortage == SHORTAGE_NONE ? "at" : "with over",
                  format_size(governor->action_threshold).text,
                  governor_observes(governor) ? "would" : "may");
        allowed_actions_add(governor, out);
        if (governor->policy->relief.method != RELIEF_NONE)
            text_addf(out, "; from %s, workers %s asked to give memory back",
                      format_size(relief_threshold(governor)).text,
                      governor_observes(governor) ? "would be" : "are");
    }
    waiting_workers_add(governor, REASON_WINDOW, "recycle.window", out);
    waiting_workers_add(governor, REASON_LOCK, "recycle.lock_command", out);
}
