#include "cmd/run/summary/diagnosis-text.h"

#include <inttypes.h>

static const struct {
    Action action;
    const char *noun;
} counted[] = {
    { ACTION_RECLAIM, "page-out" }, { ACTION_THROTTLE, "throttle" }, { ACTION_FREEZE, "freeze" },
    { ACTION_RELIEVED, "relief" },  { ACTION_RECYCLE, "recycle" },   { ACTION_KILL, "kill" },
    { ACTION_OOM, "OOM kill" },
};

static void actions_format(Text *out, const RunStats *stats)
{
    size_t length = out->length;
    ARRAY_FOREACH(entry, counted, ELEMENTSOF(counted)) {
        unsigned n = stats->actions[entry->action];
        if (n > 0)
            text_addf(out, ", %u %s%s", n, entry->noun, n == 1 ? "" : "s");
    }
    if (out->length == length)
        text_add(out, ", no actions");
}

void summary_format(Text *out, const RunStats *stats, int status)
{
    text_addf(out, "status %d after %s: peak weight %s", status,
              format_time(stats->last.now_usec - stats->started_usec).text,
              format_size(stats->at_peak.weight).text);

    if (stats->at_peak.weight > share_of(stats->peak_used, PERCENT(105)))
        text_addf(out, " with swap, at most %s in RAM,", format_size(stats->peak_used).text);
    if (stats->last.budget != UNLIMITED)
        text_addf(out, " against a budget of %s", format_size(stats->last.budget).text);

    if (stats->stall_usec > 0)
        text_addf(out, ", stalled for %s", format_time(stats->stall_usec).text);
    else if (stats->heavy_stall_usec == 0)
        text_add(out, ", no stalls seen");
    actions_format(out, stats);
}

static void victim_format(Text *out, const Victim *victim)
{
    if (victim->pid == 0) {
        text_add(out, "a process");
        return;
    }
    text_addf(out, "%s (pid %d", victim->name, victim->pid);
    if (victim->weight > 0)
        text_addf(out, ", %s", format_size(victim->weight).text);
    text_add(out, ")");
}

static void kill_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis)
{
    text_add(out, diagnosis->failed ? "failed because it ran out of memory: "
                                    : "reported success, but it ran out of memory: ");
    victim_format(out, &stats->victim);
    if (stats->n_kills > 1)
        text_addf(out, " and %u more were killed", stats->n_kills - 1);
    else
        text_add(out, " was killed");
}

static void heavy_stall_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis)
{
    text_add(out, diagnosis->failed ? "failed, most likely for lack of memory: "
                                    : "was slowed by lack of memory: ");
    victim_format(out, &stats->stalled_worker);
    text_addf(out, " %s for %s",
              diagnosis->cause == CAUSE_THRASHING ? "thrashed, reading the same files again and again,"
                                                  : "stalled",
              format_time(stats->heavy_stall_usec).text);
}

static void heap_format(Text *out, const HeapDeath *death)
{
    text_add(out, death->is_sure ? "failed because it ran out of memory: "
                                 : "may have failed for lack of memory: ");
    victim_format(out, &death->victim);
    text_addf(out,
              death->is_told ? " %s at the heap limit of %s that memgov gave it."
                             : " %s at its own heap limit of %s.",
              death->is_sure ? "aborted" : "ended", format_size(death->limit).text);
    text_add(out, death->is_sure ? " Raise " : " If its output says that it ran out of memory, raise ");
    if (death->is_told)
        text_add(out, "the budget, or use --set workload.tell_runtimes=no.");
    else
        text_addf(out, "%s, and the budget with it.", death->option);
}

static void bound_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis)
{
    if (diagnosis->bound == BOUND_WORKER_MAX)
        text_addf(out, " at its workers.max of %s.", format_size(stats->victim_max).text);
    else if (diagnosis->bound == BOUND_WORKER_HIGH)
        text_add(out, " at the memory.high that memgov had set.");
    else if (diagnosis->bound == BOUND_BUDGET)
        text_addf(out, " at the %s budget.", format_size(stats->last.budget).text);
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
        text_addf(out, "%s %s%s", holder->name, i == 0 ? "held " : "", format_size(holder->weight).text);
    }
    if (holdings->n > 0)
        text_add(out, ".");
    if (holdings->shared > holdings->weight / 2)
        text_addf(out, " %s was shared memory or tmpfs files.", format_size(holdings->shared).text);
}

/* Formats a size in the syntax of a command-line argument, such as "1.5G". */
static void argument_format(Text *out, uint64_t bytes)
{
    if (bytes % GIB(1) == 0)
        text_addf(out, "%" PRIu64 "G", bytes / GIB(1));
    else if (bytes > GIB(1) && bytes % MIB(512) == 0)
        text_addf(out, "%" PRIu64 ".5G", bytes / GIB(1));
    else
        text_addf(out, "%" PRIu64 "M", bytes / MIB(1));
}

static void advice_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis)
{
    /* Raising the budget adds no memory where it is not enforced, or past an outer limit. */
    bool outside = diagnosis->bound == BOUND_OUTSIDE || !stats->last.enforced ||
                   (stats->room > 0 && diagnosis->suggested > stats->room);

    if (diagnosis->cause == CAUSE_OVERRUN || stats->killed_over_budget)
        outside = stats->room > 0 && diagnosis->suggested > stats->room;

    text_add(out, diagnosis->cut_short ? " It never reached its full size; try " : " Try ");
    if (diagnosis->bound == BOUND_WORKER_MAX)
        text_add(out, "--set workers.max=");
    else
        text_add(out, outside ? "a machine or container with room for --budget " : "--budget ");
    argument_format(out, diagnosis->suggested);

    if (stats->last.enforced && !stats->at_peak.had_swap && diagnosis->bound == BOUND_BUDGET)
        text_add(out, ", or --swap zram");
    text_add(out, ".");
}

void cause_format(Text *out, const RunStats *stats, const Diagnosis *diagnosis)
{
    if (diagnosis->cause == CAUSE_HEAP) {
        heap_format(out, &stats->heap_death);
        return;
    }

    if (diagnosis->cause == CAUSE_OVERRUN) {
        text_addf(out, "went over its budget of %s, which the kernel does not enforce here: it used %s.",
                  format_size(stats->last.budget).text, format_size(stats->peak_used).text);
    } else {
        (diagnosis->cause == CAUSE_KILL ? kill_format : heavy_stall_format)(out, stats, diagnosis);
        bound_format(out, stats, diagnosis);
    }
    holdings_format(out, &stats->at_peak);
    if (stats->heaviest_job.weight >= share_of(stats->last.budget, THRESHOLD_ACTION)) {
        text_add(out, " Throttling cannot help, since one job alone does not fit: ");
        victim_format(out, &stats->heaviest_job);
        text_add(out, ".");
    }
    if (diagnosis->bound == BOUND_WORKER_HIGH)
        text_add(out,
                 " The budget had room: workers.high is too low, or memgov was stopped or got no CPU time.");
    else
        advice_format(out, stats, diagnosis);
}

void freezes_format(Text *out, const RunStats *stats)
{
    unsigned n = stats->actions[ACTION_FREEZE];
    text_addf(out, "failed after %u freeze%s; ", n, n == 1 ? "" : "s");
    victim_format(out, &stats->longest_frozen);
    text_addf(out,
              " was frozen the longest, for %s in all. If something timed out, that may be why: start fewer "
              "jobs at once, or raise the "
              "budget or the time-out.",
              format_time(stats->longest_freeze_usec).text);
}
