/* Compares a run's memory with the median of baseline runs, so that one outlier does not count. */
#pragma once

#include "cmd/report/recording/profile.h"

#define BASELINES_MAX 32
#define GROWN_PROGRAMS_MAX 5

typedef struct Change {
    uint64_t before, after;
} Change;

typedef struct GrownProgram {
    const char *name;
    Change bytes;   /* of all its processes together */
    Change count;   /* the maximum number of processes at once */
    Change largest; /* the heaviest of them */
} GrownProgram;

typedef enum GateOutcome {
    GATE_PASSED,
    GATE_GREW,
    GATE_UNKNOWN, /* within the tolerance so far, but the recording is cut short */
} GateOutcome;

typedef struct Comparison {
    GateOutcome outcome;
    unsigned tolerance;
    size_t n_baselines;
    uint64_t lowest, highest; /* of the baselines' peaks */
    Change peak;
    bool status_differs; /* the exit status differs from every baseline's, so the work may differ too */

    /* The programs that grew past the tolerance, largest gain first. They point into the profile. */
    GrownProgram grown[GROWN_PROGRAMS_MAX];
    size_t n_grown;
    bool
        overlap; /* no program's own peak grew, so `grown` lists those with a larger part of the run's peak */
} Comparison;

/* Takes from 1 to BASELINES_MAX baselines. */
Comparison comparison_make(const Profile *profile, Profile *const *baselines, size_t n_baselines,
                           unsigned tolerance);

static inline uint64_t change_gain(Change change)
{
    return less_by(change.after, change.before);
}

/* Signed, in percent; `before` must not be 0. */
static inline double change_percent(Change change)
{
    return ((double)change.after - (double)change.before) * 100 / (double)change.before;
}
