#include "cmd/report/suggest/suggestion.h"

#include "core/governor.h"

/* The programs' own code must fit too, and it is no part of their weight. */
#define HEADROOM_MIN MIB(64)
#define WORKER_HEADROOM_MIN MIB(16)
/* Over less time than this, growth is more likely work than a leak. */
#define RISING_MIN_USEC MINUTES(1)

/* Rounds up to whole MiB, and large sizes to a round number less than an eighth higher. */
static uint64_t round_up(uint64_t bytes)
{
    uint64_t step = MIB(1);
    while (step * 16 <= bytes)
        step *= 2;
    return (bytes + step - 1) / step * step;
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

Suggestion suggestion_make(const Profile *profile)
{
    const uint64_t *n = profile->n_actions;
    Suggestion suggestion = {
        .ran_out = profile_ran_out(profile),
        .held_down = !profile->facts.observing &&
                     n[ACTION_THROTTLE] + n[ACTION_FREEZE] + n[ACTION_RECYCLE] + n[ACTION_KILL] > 0,
    };

    /* The same peak then stays below the lowest threshold at which memgov acts. */
    uint64_t need = MAX(profile->peak, profile->peak_used);
    uint64_t budget = MAX(need / THRESHOLD_UNDER_PRESSURE * PERCENT(100), need + HEADROOM_MIN);
    suggestion.budget = round_up(suggestion.ran_out ? MAX(budget, 3 * need) : budget);

    uint64_t worker = profile->heaviest_worker;
    if (worker > 0)
        suggestion.high = MIN(round_up(worker + MAX(worker / 4, WORKER_HEADROOM_MIN)), suggestion.budget);

    for (size_t i = 0; i < profile->n_programs && !suggestion.rising; i++)
        if (program_is_rising(profile, profile->programs[i]))
            suggestion.rising = profile->programs[i];
    return suggestion;
}
