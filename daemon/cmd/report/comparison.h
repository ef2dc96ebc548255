/* Compares a run's memory with a ceiling, and with the median of baseline runs, so that one outlier does not
 * count. */
#pragma once

#include "cmd/report/recording/profile.h"

#define BASELINES_MAX 32
#define GROWN_PROGRAMS_MAX 5

typedef struct Change {
    uint64_t before, after;
} Change;

typedef struct GrownProgram {
    const char *name;
    Change bytes;   /* the figure by which it is listed */
    Change peak;    /* of all its processes together */
    Change count;   /* the maximum number of processes at once */
    Change largest; /* the heaviest of them */
} GrownProgram;

typedef enum GateOutcome {
    GATE_PASSED,
    GATE_GREW,    /* past the tolerance, or past the ceiling */
    GATE_UNKNOWN, /* within the tolerance so far, but the recording is cut short */
} GateOutcome;

/* Growth must exceed both. */
typedef struct Tolerance {
    unsigned share;
    uint64_t bytes;
} Tolerance;

/* What decided the comparison with the baselines. */
typedef enum Basis {
    BASIS_PEAK,
    BASIS_CHANCE, /* the peak grew, but the baselines' processes could have reached it too */
    BASIS_JOBS,   /* memgov held the peak down, so the heaviest processes are compared */
} Basis;

typedef struct Comparison {
    GateOutcome outcome;
    uint64_t max; /* or UNLIMITED */
    bool grew;    /* past the tolerance */
    Basis basis;
    Tolerance tolerance;
    size_t n_baselines;
    bool baseline_is_missing; /* set by the caller: some were named, and none exists */
    size_t n_heaviest;        /* as many processes as ran side by side in the baselines */
    Change heaviest;          /* the sum of the peaks of that many */
    uint64_t lowest, highest; /* of the baselines' peaks */
    Change peak;
    bool status_differs; /* the exit status differs from every baseline's, so the work may differ too */

    /* The programs that grew past the tolerance, largest gain first. They point into the profile. */
    GrownProgram grown[GROWN_PROGRAMS_MAX];
    size_t n_grown;
    bool overlap; /* no program's own peak grew, so `grown` has those with a larger part of the peak */
} Comparison;

/* Takes up to BASELINES_MAX baselines. */
Comparison comparison_make(const Profile *profile, Profile *const *baselines, size_t n_baselines,
                           Tolerance tolerance, uint64_t max);

static inline uint64_t change_gain(Change change)
{
    return less_by(change.after, change.before);
}

/* Signed, in percent; `before` must not be 0. */
static inline double change_percent(Change change)
{
    return ((double)change.after - (double)change.before) * 100 / (double)change.before;
}
