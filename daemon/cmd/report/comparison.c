#include "cmd/report/comparison.h"

/* A program is listed only if it grew by at least this share of the baseline's peak. */
#define GAIN_MIN PERCENT(1)

/* A program whose processes are all lighter than this, beside the heaviest, is a helper and not a job. */
#define JOB_SHARE_MIN PERCENT(5)

typedef struct Comparer {
    const Profile *profile;
    Profile *const *baselines;
    Comparison result;
} Comparer;

static int number_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Also sorts `numbers`, which its callers rely on. */
static uint64_t median(uint64_t *numbers, size_t n)
{
    qsort(numbers, n, sizeof(*numbers), number_compare);
    return (numbers[(n - 1) / 2] + numbers[n / 2]) / 2;
}

static uint64_t program_field(const Program *program, size_t offset)
{
    return program ? *(const uint64_t *)(const void *)((const char *)program + offset) : 0;
}

static Change program_change(const Comparer *comparer, const Program *program, size_t offset)
{
    uint64_t values[BASELINES_MAX];
    for (size_t i = 0; i < comparer->result.n_baselines; i++)
        values[i] = program_field(profile_find_program(comparer->baselines[i], program->name), offset);
    return (Change){ median(values, comparer->result.n_baselines), program_field(program, offset) };
}

static bool change_exceeds(Change change, Tolerance tolerance)
{
    return change_gain(change) > MAX(share_of(change.before, tolerance.share), tolerance.bytes);
}

static void comparison_rank(Comparison *comparison, const GrownProgram *grown)
{
    size_t i = comparison->n_grown;
    comparison->n_grown = MIN(i + 1, GROWN_PROGRAMS_MAX);

    for (; i > 0 && change_gain(comparison->grown[i - 1].bytes) < change_gain(grown->bytes); i--)
        if (i < GROWN_PROGRAMS_MAX)
            comparison->grown[i] = comparison->grown[i - 1];
    if (i < GROWN_PROGRAMS_MAX)
        comparison->grown[i] = *grown;
}

static void comparer_find_grown(Comparer *comparer, size_t offset)
{
    Comparison *result = &comparer->result;
    uint64_t min_gain = share_of(result->peak.before, MIN(GAIN_MIN, result->tolerance.share));

    for (size_t i = 0; i < comparer->profile->n_programs; i++) {
        const Program *program = comparer->profile->programs[i];
        GrownProgram grown = {
            .name = program->name,
            .bytes = program_change(comparer, program, offset),
            .peak = program_change(comparer, program, offsetof(Program, peak)),
            .count = program_change(comparer, program, offsetof(Program, n_max)),
            .largest = program_change(comparer, program, offsetof(Program, largest)),
        };
        if (change_exceeds(grown.bytes, result->tolerance) && change_gain(grown.bytes) >= min_gain)
            comparison_rank(result, &grown);
    }
}

static bool program_is_job(const Profile *profile, const Program *program)
{
    return profile->n_heaviest > 0 && program->largest >= share_of(profile->heaviest[0].peak, JOB_SHARE_MIN);
}

static uint64_t jobs_at_once(const Profile *profile)
{
    uint64_t n_at_peak = 0, n_alike = 0;
    ARRAY_FOREACH(program, profile->programs, profile->n_programs) {
        if (program_is_job(profile, *program)) {
            n_at_peak += (*program)->n_at_peak;
            n_alike = MAX(n_alike, (*program)->n_max);
        }
    }
    return MAX(n_at_peak, n_alike);
}

static uint64_t heaviest_sum(const Profile *profile, size_t n)
{
    uint64_t sum = 0;
    ARRAY_FOREACH(process, profile->heaviest, MIN(n, profile->n_heaviest))
        sum += process->peak;
    return sum;
}

/* The peak that the run would have had, if its `n` heaviest processes had happened to peak together. */
static uint64_t peak_reachable(const Profile *profile, size_t n)
{
    uint64_t rest = profile->peak;
    ARRAY_FOREACH(program, profile->programs, profile->n_programs)
        if (program_is_job(profile, *program))
            rest = less_by(rest, (*program)->at_peak);
    return MAX(heaviest_sum(profile, n) + rest, profile->peak);
}

static bool profile_was_throttled(const Profile *profile)
{
    const uint64_t *n = profile->n_actions;
    return !profile->facts.observing && n[ACTION_FREEZE] + n[ACTION_THROTTLE] + n[ACTION_HOLD] > 0;
}

/* A parallel build's peak depends on which jobs happen to overlap, and a throttled one's on the budget. */
static void comparer_judge(Comparer *comparer)
{
    Comparison *result = &comparer->result;
    const Profile *profile = comparer->profile;
    size_t n = result->n_baselines, n_throttled = 0;
    uint64_t counts[BASELINES_MAX], sums[BASELINES_MAX], reachable[BASELINES_MAX];

    for (size_t i = 0; i < n; i++) {
        counts[i] = jobs_at_once(comparer->baselines[i]);
        n_throttled += profile_was_throttled(comparer->baselines[i]);
    }
    result->n_heaviest = (size_t)CLAMP(median(counts, n), 1, PROFILE_HEAVIEST_MAX);
    for (size_t i = 0; i < n; i++) {
        sums[i] = heaviest_sum(comparer->baselines[i], result->n_heaviest);
        reachable[i] = peak_reachable(comparer->baselines[i], result->n_heaviest);
    }
    result->heaviest = (Change){ median(sums, n), heaviest_sum(profile, result->n_heaviest) };

    bool peak_grew = change_exceeds(result->peak, result->tolerance),
         jobs_grew = change_exceeds(result->heaviest, result->tolerance);
    if (2 * n_throttled >= n || (profile_was_throttled(profile) && !peak_grew))
        result->basis = BASIS_JOBS;
    else if (peak_grew && !jobs_grew && jobs_at_once(profile) <= counts[n - 1] &&
             !change_exceeds((Change){ median(reachable, n), profile->peak }, result->tolerance))
        result->basis = BASIS_CHANCE;
    result->grew = result->basis == BASIS_PEAK ? peak_grew : jobs_grew;
}

static void comparer_compare(Comparer *comparer)
{
    Comparison *result = &comparer->result;
    uint64_t peaks[BASELINES_MAX] = { 0 };

    result->status_differs = comparer->profile->complete;
    for (size_t i = 0; i < result->n_baselines; i++) {
        peaks[i] = comparer->baselines[i]->peak;
        if (comparer->baselines[i]->status == comparer->profile->status)
            result->status_differs = false;
    }
    result->peak.before = median(peaks, result->n_baselines);
    result->lowest = peaks[0];
    result->highest = peaks[result->n_baselines - 1];

    comparer_judge(comparer);
    comparer_find_grown(comparer,
                        result->basis == BASIS_PEAK ? offsetof(Program, peak) : offsetof(Program, largest));
    if (result->grew && result->basis == BASIS_PEAK && result->n_grown == 0) {
        comparer_find_grown(comparer, offsetof(Program, at_peak));
        result->overlap = result->n_grown > 0;
    }
}

Comparison comparison_make(const Profile *profile, Profile *const *baselines, size_t n_baselines,
                           Tolerance tolerance, uint64_t max)
{
    Comparer comparer = {
        profile,
        baselines,
        { .max = max, .tolerance = tolerance, .n_baselines = n_baselines, .peak.after = profile->peak }
    };
    Comparison *result = &comparer.result;
    if (n_baselines > 0)
        comparer_compare(&comparer);

    if (result->grew || profile->peak > max)
        result->outcome = GATE_GREW;
    else
        result->outcome = profile->complete || profile->is_history ? GATE_PASSED : GATE_UNKNOWN;
    return *result;
}
