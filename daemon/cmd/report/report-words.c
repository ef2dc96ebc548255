#include "cmd/report/report-words.h"

#include <inttypes.h>
#include <time.h>

ShortText format_mebibytes(uint64_t bytes)
{
    if (bytes < MIB(1000) || bytes >= GIB(100))
        return format_size(bytes);

    uint64_t n = (bytes + MIB(1) / 2) / MIB(1);
    return short_text("%" PRIu64 ",%03" PRIu64 " MiB", n / 1000, n % 1000);
}

ShortText format_clock(uint64_t usec)
{
    uint64_t hours = usec / HOURS(1), minutes = usec / MINUTES(1) % 60, seconds = usec / SECONDS(1) % 60;

    if (hours > 0)
        return short_text("%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, hours, minutes, seconds);
    return short_text("%" PRIu64 ":%02" PRIu64 ".%" PRIu64, minutes, seconds, usec / MSEC(100) % 10);
}

ShortText format_moment(const Profile *profile, uint64_t usec)
{
    time_t seconds = (time_t)((profile->facts.wall_clock_usec + usec) / SECONDS(1));
    ShortText date;
    struct tm parts;

    if (!profile->is_history || !localtime_r(&seconds, &parts) ||
        strftime(date.text, sizeof(date.text), "%Y-%m-%d %H:%M:%S", &parts) == 0)
        return format_clock(usec);
    return date;
}

const char *const program_headings[PROGRAM_CELLS] = {
    "At peak", "Share", "Own peak", "Largest", "At once", "Started", "Growth",
};

ProgramRow program_row(const Profile *profile, const Program *program)
{
    ShortText growth = { "-" };
    int64_t rate;
    if (program_growth(program, &rate))
        growth = rate > 0 ? format_rate(rate) : (ShortText){ "flat" };
    for (size_t i = profile->n_leakers; i-- > 0;)
        if (profile->leakers[i].program == program)
            growth = format_rate((int64_t)profile->leakers[i].growth);

    return (ProgramRow){ {
        program->at_peak > 0 ? format_mebibytes(program->at_peak) : (ShortText){ "-" },
        program->at_peak > 0 ? format_share(profile_share(profile, program->at_peak)) : (ShortText){ "-" },
        format_mebibytes(program->peak),
        format_mebibytes(program->largest),
        short_text("%" PRIu64, program->n_max),
        profile->is_history ? (ShortText){ "-" } : short_text("%" PRIu64, program->n_started),
        growth,
    } };
}

bool unattributed_row(const Profile *profile, ProgramRow *ret)
{
    uint64_t bytes = profile_unattributed(profile);
    unsigned share = profile_share(profile, bytes);

    *ret = (ProgramRow){ { format_mebibytes(bytes), format_share(share) } };
    return share >= PERCENT(1);
}

size_t jobs_count_named(const Profile *profile)
{
    size_t n = MIN(profile->n_heaviest, JOBS_SHOWN);
    ARRAY_FOREACH(process, profile->heaviest, n)
        if (*process->subject)
            return n;
    return 0;
}

void describe_job(Text *out, const Profile *profile, const ProcessPeak *process)
{
    if (profile->is_history) {
        text_addf(out, "%s: %s", *process->subject ? process->subject : process->program->name,
                  format_mebibytes(process->peak).text);
        return;
    }
    text_addf(out, "%s%s%s: %s, for %s", process->program->name, *process->subject ? " " : "",
              process->subject, format_mebibytes(process->peak).text, format_time(process->usec).text);
}

void describe_run(Text *out, const Profile *profile)
{
    ShortText duration = format_time(profile->last.usec);

    if (profile->is_history)
        text_addf(out, "recorded for %s, between %s and %s", format_time(profile->recorded_usec).text,
                  format_moment(profile, 0).text, format_moment(profile, profile->last.usec).text);
    else if (profile->complete)
        text_addf(out, "ran for %s and ended with status %d", duration.text, profile->status);
    else
        text_addf(out, "the recording is cut short after %s, so the true peak may be higher", duration.text);
}

static void describe_peak(Text *out, const Profile *profile)
{
    text_addf(out, "%s, at %s", format_mebibytes(profile->peak).text,
              format_moment(profile, profile->peak_usec).text);
}

static void describe_budget(Text *out, const Profile *profile)
{
    uint64_t budget = profile->last.budget;
    if (budget != UNLIMITED && budget > 0)
        text_addf(out, "%s, of which %.0f%% was used", format_size(budget).text,
                  (double)profile->peak_used * 100 / (double)budget);
}

void describe_stall(Text *out, const Profile *profile)
{
    if (profile->last.stall_usec == 0)
        return;

    text_addf(out, "%s waiting for memory", format_time(profile->last.stall_usec).text);
    /* The proc back end has no cgroup, so the stall time is the enclosing cgroup's or the host's. */
    if (streq(profile->facts.backend, "proc"))
        text_add(out, ", counting processes outside the run too");
}

/* Whether observe mode leaves it undone. A warning or a leak is the same in either mode. */
static bool action_is_remedy(Action action)
{
    return action == ACTION_RECLAIM || action == ACTION_THROTTLE || action == ACTION_UNTHROTTLE ||
           action == ACTION_FREEZE || action == ACTION_THAW || action == ACTION_RECYCLE ||
           action == ACTION_KILL || action == ACTION_RELIEF;
}

/* Lists what happened, or what observe mode would have done. Returns false if there is nothing. */
static bool describe_counts(Text *out, const Profile *profile, bool undone, const char *separator)
{
    bool any = false;
    for (Action action = 0; action < N_ACTIONS; action++) {
        uint64_t n_undone =
            profile->is_history && action_is_remedy(action) ? profile->n_dry_actions[action] : 0;
        uint64_t n = undone ? n_undone : profile->n_actions[action] - n_undone;
        if (n > 0)
            text_addf(out, "%s%" PRIu64 " %s", any ? ", " : separator, n, action_code(action));
        any |= n > 0;
    }
    return any;
}

void describe_actions(Text *out, const Profile *profile)
{
    if (!describe_counts(out, profile, false, ""))
        text_add(out, "none");
    else if (profile->facts.observing && !profile->is_history)
        text_add(out, " (a dry run)");
    describe_counts(out, profile, true, "; observe mode would have done ");
}

void describe_leaks(Text *out, const Profile *profile)
{
    ARRAY_FOREACH(leaker, profile->leakers, MIN(profile->n_leakers, LEAKERS_SHOWN))
        text_addf(out, "%s%s%s, growing %s from %s to %s, last on %.16s",
                  leaker == profile->leakers ? "" : "; ", leaker->name,
                  leaker->is_leader ? " (the leader)" : "", format_rate((int64_t)leaker->growth).text,
                  format_mebibytes(leaker->base).text, format_mebibytes(leaker->peak).text,
                  format_moment(profile, leaker->last_usec).text);
    if (profile->n_leakers > LEAKERS_SHOWN)
        text_addf(out, "; and %zu more, which --json lists", profile->n_leakers - LEAKERS_SHOWN);
}

const SummaryLine summary_lines[] = {
    { "Peak:", describe_peak },   { "Budget:", describe_budget },   { "Stalled:", describe_stall },
    { "Leaks:", describe_leaks }, { "Actions:", describe_actions }, { 0 },
};

size_t events_shown(const Profile *profile, const ProfileEvent **ret)
{
    size_t n = MIN(profile->n_events, EVENTS_SHOWN);
    *ret = profile->events + (profile->is_history ? profile->n_events - n : 0);
    return n;
}

void describe_event(Text *out, const Profile *profile, const ProfileEvent *event)
{
    if (*event->name)
        text_addf(out, event->pid > 0 ? "%s " : "%s: ", event->name);
    if (event->pid > 0)
        text_addf(out, "(pid %d): ", event->pid);
    text_add(out, event->reason);
    if (event->bytes > 0)
        text_addf(out, ", at %s", format_mebibytes(event->bytes).text);
    if (event->limit > 0 && event->limit != UNLIMITED)
        text_addf(out, ", limit %s", format_mebibytes(event->limit).text);
    if (profile->is_history && event->dry_run && action_is_remedy(event->action))
        text_add(out, "; not done in observe mode");
}

static void describe_change(Text *out, Change change)
{
    text_addf(out, "%s by %s", change.after >= change.before ? "grew" : "fell",
              format_mebibytes(distance(change.before, change.after)).text);
    if (change.before > 0)
        text_addf(out, " (%+.1f%%)", change_percent(change));
    text_addf(out, ", from %s to %s", format_mebibytes(change.before).text,
              format_mebibytes(change.after).text);
}

static void describe_tolerance(Text *out, Tolerance tolerance)
{
    text_add(out, "; the tolerance is ");
    if (tolerance.share > 0 || tolerance.bytes == 0)
        text_addf(out, "%s%s", format_share(tolerance.share).text, tolerance.bytes > 0 ? " or " : "");
    if (tolerance.bytes > 0)
        text_addf(out, "%s%s", format_mebibytes(tolerance.bytes).text,
                  tolerance.share > 0 ? ", whichever is more" : "");
    text_add(out, ".");
}

static void describe_growth(Text *out, const Comparison *comparison)
{
    Change change = comparison->basis == BASIS_JOBS ? comparison->heaviest : comparison->peak;
    if (comparison->basis != BASIS_JOBS)
        text_add(out, "the peak ");
    else if (comparison->n_heaviest > 1)
        text_addf(out, "the %zu heaviest processes together ", comparison->n_heaviest);
    else
        text_add(out, "the heaviest process ");

    if (change.before == change.after)
        text_addf(out, "stayed at %s", format_mebibytes(change.after).text);
    else
        describe_change(out, change);
    if (comparison->basis == BASIS_CHANCE)
        text_add(out, ", but only because the same jobs overlapped differently");
    describe_tolerance(out, comparison->tolerance);
}

void describe_outcome(Text *out, const Comparison *comparison)
{
    static const char *const words[] = {
        [GATE_PASSED] = "Passed: ",
        [GATE_GREW] = "Failed: ",
        [GATE_UNKNOWN] = "No verdict: the recording is cut short. Until then ",
    };
    bool is_over = comparison->peak.after > comparison->max;

    text_add(out, words[comparison->outcome]);
    if (comparison->n_baselines > 0 && (comparison->grew || !is_over))
        describe_growth(out, comparison);
    else if (comparison->max != UNLIMITED)
        text_addf(out, "the peak of %s is %s the maximum of %s.",
                  format_mebibytes(comparison->peak.after).text, is_over ? "above" : "within",
                  format_mebibytes(comparison->max).text);
    else
        text_addf(out, "the peak was %s.", format_mebibytes(comparison->peak.after).text);
}

static void describe_grown(Text *out, const GrownProgram *grown, const Comparison *comparison)
{
    if (grown->count.before == 0) {
        text_addf(out, "%s is new, and weighed %s.", grown->name, format_mebibytes(grown->bytes.after).text);
        return;
    }

    if (comparison->basis != BASIS_PEAK) {
        text_addf(out, "The largest %s ", grown->name);
        describe_change(out, grown->largest);
        text_add(out, ".");
        return;
    }

    text_addf(out, comparison->overlap ? "%s's part of the peak " : "%s ", grown->name);
    describe_change(out, grown->bytes);
    if (grown->count.before != grown->count.after)
        text_addf(out, "; its processes went from %" PRIu64 " to %" PRIu64 " at once", grown->count.before,
                  grown->count.after);
    else if (grown->count.after > 1)
        text_addf(out, "; it still has %" PRIu64 " processes at once", grown->count.after);
    if (grown->count.after > 1 || grown->count.before > 1)
        text_addf(out, ", and the largest went from %s to %s", format_mebibytes(grown->largest.before).text,
                  format_mebibytes(grown->largest.after).text);
    text_add(out, ".");
}

bool describe_finding(Text *out, const Comparison *comparison, size_t index)
{
    if (index < comparison->n_grown) {
        describe_grown(out, &comparison->grown[index], comparison);
        return true;
    }

    index -= comparison->n_grown;
    if (comparison->overlap && index-- == 0)
        text_add(out, "No program's own peak grew past the tolerance: more of them ran at the same time.");
    else if (comparison->basis == BASIS_JOBS && index-- == 0)
        text_add(out, "The peak is not compared, since memgov held it down by throttling.");
    else if (comparison->baseline_is_missing && index-- == 0)
        text_add(out, "There is no baseline yet. Keep this recording, for the next run to be compared with.");
    else if (comparison->grew && comparison->basis == BASIS_PEAK && comparison->n_grown == 0 && index-- == 0)
        text_add(out, "No one program explains it: look for files in tmpfs, or many small programs.");
    else if (comparison->status_differs && index-- == 0)
        text_add(out,
                 "The command ended with another status than in the baseline, so it may have done less.");
    else if (comparison->n_baselines > 1 && index == 0)
        text_addf(out, "The baseline is the median of %zu runs, whose peaks range from %s to %s.",
                  comparison->n_baselines, format_mebibytes(comparison->lowest).text,
                  format_mebibytes(comparison->highest).text);
    else
        return false;
    return true;
}
