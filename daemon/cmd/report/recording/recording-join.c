#include "cmd/report/recording/recording-join.h"

/*
 * Recordings are stored in the order in which they were made. One whose clock says otherwise, or is in the
 * future, is put right after the one before it.
 */
void join_begin(Join *join, Profile *profile, uint64_t start_usec)
{
    const Selection *selection = &join->selection;

    if (start_usec > selection->now_usec)
        start_usec = join->sample_usec ?: selection->since_usec;
    join->start_usec = join->sample_usec = MAX(start_usec, join->sample_usec);
    join->stall_usec = 0;
    profile_end_processes(profile);
    if (profile->last.usec == 0)
        profile->facts.wall_clock_usec = MAX(join->start_usec, selection->since_usec);
}

static uint64_t profile_offset(const Profile *profile, uint64_t usec)
{
    return profile->is_history ? less_by(usec, profile->facts.wall_clock_usec) : usec;
}

void join_advance(Join *join, Profile *profile, uint64_t usec)
{
    join->line_usec = join->start_usec + usec;
    profile_advance(profile, profile_offset(profile, join->line_usec));
}

void join_add_period(Join *join, Profile *profile, Totals totals, uint64_t peak_usec)
{
    uint64_t from_usec = profile_offset(profile, join->sample_usec);
    uint64_t stalled_usec = less_by(totals.stall_usec, join->stall_usec);

    join->sample_usec = join->line_usec;
    join->stall_usec = totals.stall_usec;
    totals.stall_usec = profile->last.stall_usec + stalled_usec;
    if (join->selection.unit) {
        totals = (Totals){ .budget = UNLIMITED };
        ARRAY_FOREACH(program, profile->programs, profile->n_programs)
            totals.used = totals.weight += (*program)->weight;
        peak_usec = join->line_usec - join->start_usec;
    }
    if (join_is_early(join)) {
        profile->last.budget = totals.budget;
        return;
    }

    if (profile->peak == 0)
        profile_reset_peaks(profile);
    if (!join->selection.unit || profile->processes.n > 0)
        profile_add_period(profile, &totals, from_usec,
                           profile_offset(profile, join->start_usec + peak_usec));
    else
        profile_add_sample(profile, &totals);
}
