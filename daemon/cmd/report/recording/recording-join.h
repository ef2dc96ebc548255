/* Puts the recordings of a history on one profile's time line, and leaves out what was not asked for. */
#pragma once

#include "cmd/report/recording/profile.h"

/* The part of a history to sum up. Times are since the epoch. */
typedef struct Selection {
    uint64_t since_usec, now_usec;
    const char *unit; /* only the workers of this name; or NULL */
} Selection;

/* Zeroes select all of a single recording. */
typedef struct Join {
    Selection selection;
    uint64_t start_usec, sample_usec, line_usec; /* of the recording, its last sample and the current line */
    uint64_t stall_usec;                         /* the recording's total at its last sample */
} Join;

/* Another recording begins, at this time since the epoch. */
void join_begin(Join *join, Profile *profile, uint64_t start_usec);
/* These times count from the start of the recording, and so does totals.stall_usec. */
void join_advance(Join *join, Profile *profile, uint64_t usec);
void join_add_period(Join *join, Profile *profile, Totals totals, uint64_t peak_usec);

static inline bool join_is_early(const Join *join)
{
    return join->line_usec < join->selection.since_usec;
}

static inline bool join_wants(const Join *join, const char *name)
{
    return !join->selection.unit || streq(join->selection.unit, name);
}
