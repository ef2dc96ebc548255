/* Computes the budget and workers.high that would have suited a recorded run, or a history. */
#pragma once

#include "cmd/report/recording/profile.h"

/* A history must have seen the load of a day, and should have seen that of a week. */
#define SUGGESTION_HISTORY_MIN_USEC HOURS(24)
#define SUGGESTION_HISTORY_GOOD_USEC HOURS(7 * 24)

typedef struct Suggestion {
    uint64_t budget;
    uint64_t high;         /* for one worker; 0 if the run had none */
    bool ran_out;          /* the run was out of memory, so it needs more than its peak */
    bool held_down;        /* memgov throttled, froze, recycled or killed, which lowered the peak */
    const Program *rising; /* a program that was still growing at the end, or NULL */

    /* Of a history. */
    bool too_little;       /* it is too short to tell, so the limits are generous */
    const Leaker *leaker;  /* the fastest of those that still leak, or NULL */
    uint64_t sound_worker; /* with a leaking worker, what the limits are built on instead of the peak; or 0 */
    uint64_t usual_peak;   /* the median of the days' peaks */
} Suggestion;

Suggestion suggestion_make(const Profile *profile);
