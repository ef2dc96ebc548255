#include "cmd/run/summary/diagnosis-text.h"

#include <inttypes.h>

static const struct {
    Action action;
    const char *noun;
} counted[] = {
    { ACTION_RECLAIM, "page-out" }, { ACTION_THROTTLE, "throttle" }, { ACTION_FREEZE, "freeze" },
    { ACTION_RECYCLE, "recycle" },  { ACTION_KILL, "kill" },         { ACTION_OOM, "OOM kill" },
};

static void actions_format(Text *out, const Tally *tally)
{
    size_t length = out->length;
    ARRAY_FOREACH(entry, counted, ELEMENTSOF(counted)) {
        unsigned n = tally->actions[entry->action];
        if (n > 0)
            text_addf(out, ", %u %s%s", n, entry->noun, n == 1 ? "" : "s");
    }
    if (out->length == length)
        text_add(out, ", no actions");
}

void summary_format(Text *out, const Tally *tally, int status)
{
    text_addf(out, "status %d after %s: peak weight %s", status,
              time_figure(tally->last.now_usec - tally->started_usec).text,
              size_figure(tally->at_peak.weight).text);

    if (tally->at_peak.weight > share_of(tally->peak_used, PERCENT(105)))
        text_addf(out, " with swap, at most %s in RAM,", size_figure(tally->peak_used).text);
    if (tally->last.budget != UNLIMITED)
        text_addf(out, " against a budget of %s", size_figure(tally->last.budget).text);

    if (tally->stall_usec > 0)
        text_addf(out, ", stalled for %s", time_figure(tally->stall_usec).text);
    else if (tally->struggle_usec == 0)
        text_add(out, ", no stalls seen");
    actions_format(out, tally);
}

static void victim_format(Text *out, const Victim *victim)
{
    if (victim->pid == 0) {
        text_add(out, "a process");
        return;
    }
    text_addf(out, "%s (pid %d", victim->name, victim->pid);
    if (victim->weight > 0)
        text_addf(out, ", %s", size_figure(victim->weight).text);
    text_add(out, ")");
}

static void kill_format(Text *out, const Tally *tally, const Verdict *verdict)
{
    text_add(out, verdict->failed ? "failed because it ran out of memory: "
                                  : "reported success, but it ran out of memory: ");
    victim_format(out, &tally->victim);
    if (tally->n_kills > 1)
        text_addf(out, " and %u more were killed", tally->n_kills - 1);
    else
        text_add(out, " was killed");
}

static void struggle_format(Text *out, const Tally *tally, const Verdict *verdict)
{
    text_add(out,
             verdict->failed ? "failed, most likely for lack of memory: " : "was slowed by lack of memory: ");
    victim_format(out, &tally->sufferer);
    text_addf(out, " %s for %s",
              verdict->cause == CAUSE_THRASHING ? "thrashed, reading the same files again and again,"
                                                : "stalled",
              time_figure(tally->struggle_usec).text);
}

static void bound_format(Text *out, const Tally *tally, const Verdict *verdict)
{
    if (verdict->bound == BOUND_WORKER_MAX)
        text_addf(out, " at its workers.max of %s.", size_figure(tally->victim_max).text);
    else if (verdict->bound == BOUND_BUDGET)
        text_addf(out, " at the %s budget.", size_figure(tally->last.budget).text);
    else
        text_add(out, " when the host or an outer limit ran short.");
}

static void holdings_format(Text *out, const Holdings *holdings)
{
    for (size_t i = 0; i < holdings->n; i++) {
        const Holder *holder = &holdings->holders[i];
        text_add(out, i == 0 ? " At the peak, " : i + 1 < holdings->n ? ", " : " and ");
        if (holder->count > 1)
            text_addf(out, "%u x ", holder->count);
        text_addf(out, "%s %s%s", holder->name, i == 0 ? "held " : "", size_figure(holder->weight).text);
    }
    if (holdings->n > 0)
        text_add(out, ".");
    if (holdings->shared > holdings->weight / 2)
        text_addf(out, " %s was shared memory or tmpfs files.", size_figure(holdings->shared).text);
}

/* Exact, and as it is typed. */
static void argument_format(Text *out, uint64_t bytes)
{
    if (bytes % GIB(1) == 0)
        text_addf(out, "%" PRIu64 "G", bytes / GIB(1));
    else if (bytes > GIB(1) && bytes % MIB(512) == 0)
        text_addf(out, "%" PRIu64 ".5G", bytes / GIB(1));
    else
        text_addf(out, "%" PRIu64 "M", bytes / MIB(1));
}

static void advice_format(Text *out, const Tally *tally, const Verdict *verdict)
{
    /* Raising the budget adds no memory where it is not enforced, or past an outer limit. */
    bool outside = verdict->bound == BOUND_OUTSIDE || !tally->last.enforced ||
                   (tally->room > 0 && verdict->suggested > tally->room);

    text_add(out, verdict->cut_short ? " It never reached its full size; try " : " Try ");
    if (verdict->bound == BOUND_WORKER_MAX)
        text_add(out, "--set workers.max=");
    else
        text_add(out, outside ? "a machine or container with room for --budget " : "--budget ");
    argument_format(out, verdict->suggested);

    if (tally->last.enforced && !tally->at_peak.had_swap && verdict->bound == BOUND_BUDGET)
        text_add(out, ", or --swap zram");
    text_add(out, ".");
}

void cause_format(Text *out, const Tally *tally, const Verdict *verdict)
{
    if (verdict->cause == CAUSE_KILL)
        kill_format(out, tally, verdict);
    else
        struggle_format(out, tally, verdict);
    bound_format(out, tally, verdict);
    holdings_format(out, &tally->at_peak);
    advice_format(out, tally, verdict);
}
