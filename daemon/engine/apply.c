/* Carrying out one decision, and logging what came of it. */
#include "engine/workload.h"

static int signal_send(Workload *workload, Member *member, Reach reach, int signal, Outcome *outcome)
{
    outcome->signal = signal;
    int r = workload->source->signal(workload, member, reach, outcome);

    /* The worker has exited already, which the log record shows as an empty list of PIDs. */
    return r == -ESRCH ? 0 : r;
}

static int recycle_apply(Workload *workload, const Decision *decision, Outcome *outcome)
{
    Member *member = member_of(decision->worker);
    const Policy *policy = workload->policy;

    /* Under `run`, a restart begins with the signal. */
    if (policy->recycle.method == RECYCLE_RESTART && workload->source->restart)
        return workload->source->restart(member);
    if (member->worker.sample.top_gone)
        return signal_send(workload, member, REACH_ALL, policy->recycle.signal, outcome);
    if (policy->recycle.method == RECYCLE_COMMAND)
        return member_run_recycle_command(member, decision);
    return signal_send(workload, member, REACH_TOP, policy->recycle.signal, outcome);
}

static int kill_apply(Workload *workload, const Decision *decision, Outcome *outcome)
{
    int signal = decision->reason == REASON_LEFT_BEHIND ? workload->policy->recycle.signal : SIGKILL;
    return signal_send(workload, member_of(decision->worker), REACH_ALL, signal, outcome);
}

/* Nothing is done here for one worker or for a jobserver: the source applies those from the core's state. */
static int resize_apply(Workload *workload, const Decision *decision, Outcome *outcome)
{
    const Policy *policy = workload->policy;
    if (decision->worker)
        return 0;
    if (policy->throttle.method == THROTTLE_COMMAND)
        return workload_run_throttle_command(workload, decision);
    if (policy->throttle.method != THROTTLE_SIGNAL)
        return 0;

    int signal =
        decision->action == ACTION_THROTTLE ? policy->throttle.down_signal : policy->throttle.up_signal;
    return signal_send(workload, NULL, REACH_MASTER, signal, outcome);
}

void decision_apply(Workload *workload, Decision *decision)
{
    static int (*const appliers[N_ACTIONS])(Workload *, const Decision *, Outcome *) = {
        [ACTION_RECYCLE] = recycle_apply,
        [ACTION_KILL] = kill_apply,
        [ACTION_THROTTLE] = resize_apply,
        [ACTION_UNTHROTTLE] = resize_apply,
    };

    /* The core also reports a pause while the command of `run` handles a signal, but nobody paused it. */
    if (decision->action == ACTION_HOLD && decision->reason == REASON_PAUSED && !workload->paused)
        return;
    if (decision->action == ACTION_RECLAIM && !governor_observes(&workload->governor)) {
        reclaimer_start(workload, decision);
        return;
    }
    if (decision->action == ACTION_RELIEF) {
        relief_apply(workload, decision);
        return;
    }
    smaps_scanner_annotate(workload, decision);

    Outcome outcome = { 0 };
    bool acts = appliers[decision->action] && !governor_observes(&workload->governor);
    int r = acts ? appliers[decision->action](workload, decision, &outcome) : 0;
    if (r >= 0 || outcome.n_pids > 0) {
        workload_report(workload, decision, &outcome);
        return;
    }

    Text text = TEXT_FIXED(256);
    text_addf(&text, "cannot %s %s: %s", action_code(decision->action),
              decision->name ? decision->name : "the pool", strerror(-r));
    Decision failure = *decision;
    failure.action = ACTION_WARN;
    failure.reason = REASON_FAILED;
    failure.detail = text.data;
    workload_report(workload, &failure, NULL);

    if (decision->action == ACTION_RECYCLE) {
        recycle_failed(&workload->governor, decision->pid, decision->worker->identity);
        workload_wake(workload);
    }
}
