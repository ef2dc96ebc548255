#include "cmd/report/suggest/suggestion.h"

#include "core/governor.h"

/* The programs' own code must fit too, and it is no part of their weight. */
#define HEADROOM_MIN MIB(64)
#define WORKER_HEADROOM_MIN MIB(16)
/* Over less time than this, growth is more likely work than a leak. */
#define RISING_MIN_USEC MINUTES(1)

/* Room above the peak of a history, for days that are alike and for days that differ. */
#define MARGIN_MIN (PERCENT(1) + PERCENT(1) / 2)
#define MARGIN_MAX PERCENT(4)
#define MARGIN_FEW_DAYS PERCENT(10)
#define HISTORY_HEADROOM_MIN MIB(8)
/* A leak that has not been seen for this long was a cache that filled, or has been fixed. */
#define LEAK_OVER_USEC HOURS(3 * 24)

#define RUN_ROUNDING 8
#define HISTORY_ROUNDING 256

/* Rounds up to whole MiB, and large sizes to a round number that is higher by less than one in `parts`. */
static uint64_t round_up(uint64_t bytes, unsigned parts)
{
    uint64_t step = MIB(1);
    while (step * 2 * parts <= bytes)
        step *= 2;
    return (bytes + step - 1) / step * step;
}

/* The same peak then stays below the lowest threshold at which memgov acts. */
static uint64_t budget_generous(uint64_t need)
{
    return MAX(need / THRESHOLD_UNDER_PRESSURE * PERCENT(100), need + HEADROOM_MIN);
}

/* No remedy starts below `need`. */
static uint64_t budget_above(uint64_t need)
{
    return MAX(need / THRESHOLD_ACTION * PERCENT(100), need + HISTORY_HEADROOM_MIN);
}

static uint64_t high_above(uint64_t worker, unsigned share)
{
    return round_up(worker + MAX(share_of(worker, share), WORKER_HEADROOM_MIN), RUN_ROUNDING);
}

/* Whether one of its processes, at its final rate, would grow by a quarter if the run took twice as long. */
static bool program_is_rising(const Profile *profile, const Program *program)
{
    int64_t per_minute;
    return program_growth(program, &per_minute) && program->peak >= profile->peak / 10 &&
           program->late_usec / (double)program->n_started >= (double)RISING_MIN_USEC &&
           (double)per_minute * (double)profile->last.usec / (double)MINUTES(1) >
               (double)program->largest / 4;
}

/* Checks the reasons too, since a run that thrashes can fail without an OOM kill. */
static bool profile_ran_out(const Profile *profile)
{
    for (size_t i = 0; i < profile->n_events; i++)
        if (streq(profile->events[i].reason, reason_code(REASON_OUT_OF_MEMORY)))
            return true;
    return profile->n_actions[ACTION_OOM] > 0;
}

static bool profile_was_held_down(const Profile *profile)
{
    static const Action remedies[] = { ACTION_THROTTLE, ACTION_FREEZE, ACTION_RECYCLE, ACTION_KILL };
    ARRAY_FOREACH(action, remedies, ELEMENTSOF(remedies))
        if (profile->n_actions[*action] > profile->n_dry_actions[*action])
            return true;
    return false;
}

static Suggestion suggestion_for_run(const Profile *profile)
{
    Suggestion suggestion = {
        .ran_out = profile_ran_out(profile),
        .held_down = profile_was_held_down(profile),
    };

    uint64_t need = MAX(profile->peak, profile->peak_used), budget = budget_generous(need);
    suggestion.budget = round_up(suggestion.ran_out ? MAX(budget, 3 * need) : budget, RUN_ROUNDING);

    uint64_t worker = profile->heaviest_worker;
    if (worker > 0)
        suggestion.high = MIN(high_above(worker, PERCENT(25)), suggestion.budget);

    for (size_t i = 0; i < profile->n_programs && !suggestion.rising; i++)
        if (program_is_rising(profile, profile->programs[i]))
            suggestion.rising = profile->programs[i];
    return suggestion;
}

static int size_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Days count back from the end. Those on which nothing ran are left out. */
static uint64_t profile_usual_peak(const Profile *profile)
{
    uint64_t peaks[TIMELINE_COLUMNS], last_day = NEVER;
    size_t n = 0;

    for (size_t i = 0; i < profile->n_columns; i++) {
        uint64_t day = (profile->n_columns - 1 - i) * profile->column_usec / HOURS(24);
        uint64_t bytes = MAX(profile->columns[i].weight, profile->columns[i].used);
        if (bytes == 0)
            continue;
        if (n == 0 || day != last_day)
            peaks[n++] = 0;
        peaks[n - 1] = MAX(peaks[n - 1], bytes);
        last_day = day;
    }
    qsort(peaks, n, sizeof(peaks[0]), size_compare);
    return n > 0 ? peaks[n / 2] : 0;
}

/* The more the peak stands out from the usual day's, the more likely it is that a later day will pass it. */
static uint64_t budget_for_peak(const Profile *profile, const Suggestion *suggestion)
{
    uint64_t peak = MAX(profile->peak, profile->peak_used);
    if (suggestion->too_little)
        return budget_generous(peak);
    if (profile->recorded_usec < SUGGESTION_HISTORY_GOOD_USEC)
        return budget_above(peak + share_of(peak, MARGIN_FEW_DAYS));

    uint64_t spread = less_by(peak, suggestion->usual_peak) / 4;
    return budget_above(peak + CLAMP(spread, share_of(peak, MARGIN_MIN), share_of(peak, MARGIN_MAX)));
}

static void suggestion_find_leaks(Suggestion *suggestion, const Profile *profile)
{
    for (const Leaker *leaker = profile->leakers; leaker < profile->leakers + profile->n_leakers; leaker++) {
        if (leaker->last_usec + LEAK_OVER_USEC < profile->last.usec)
            continue;
        if (!suggestion->leaker || (leaker->is_leader && !suggestion->leaker->is_leader))
            suggestion->leaker = leaker;
        if (!leaker->is_leader)
            suggestion->sound_worker =
                MAX(MAX(suggestion->sound_worker, leaker->base), profile->heaviest_sound_worker);
    }
}

/* A peak grows with a leak, and so would a limit that is built on it. */
static Suggestion suggestion_for_history(const Profile *profile)
{
    Suggestion suggestion = {
        .too_little = profile->recorded_usec < SUGGESTION_HISTORY_MIN_USEC,
        .held_down = profile_was_held_down(profile),
        .usual_peak = profile_usual_peak(profile),
    };
    suggestion_find_leaks(&suggestion, profile);
    uint64_t budget = budget_for_peak(profile, &suggestion);

    if (suggestion.sound_worker > 0) {
        suggestion.high = high_above(suggestion.sound_worker, PERCENT(50));
        uint64_t others = profile->heaviest_leader + profile_unattributed(profile);
        budget = MIN(budget, budget_above(others + profile->n_workers_max * suggestion.high));
        budget = MAX(budget, budget_above(others + suggestion.high));
    } else if (profile->heaviest_worker > 0) {
        suggestion.high = high_above(profile->heaviest_worker, PERCENT(25));
    }

    /* Otherwise the kernel killed for a worker's own limit, or for the host's. */
    suggestion.ran_out = !suggestion.leaker && profile_ran_out(profile) &&
                         profile->peak_used >= share_of(profile->last.budget, THRESHOLD_ACTION);
    suggestion.budget = round_up(suggestion.ran_out ? budget + budget / 2 : budget, HISTORY_ROUNDING);
    suggestion.high = MIN(suggestion.high, suggestion.budget);
    return suggestion;
}

Suggestion suggestion_make(const Profile *profile)
{
    return profile->is_history ? suggestion_for_history(profile) : suggestion_for_run(profile);
}
