#include "cmd/report/comparison.h"

/* A program is listed only if it grew by at least this share of the baseline's peak. */
#define GAIN_MIN PERCENT(1)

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

/* Also sorts `numbers`, which comparison_make() relies on. */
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

static bool change_exceeds(Change change, unsigned tolerance)
{
    return change_gain(change) > share_of(change.before, tolerance);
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
    uint64_t min_gain = share_of(result->peak.before, MIN(GAIN_MIN, result->tolerance));

    for (size_t i = 0; i < comparer->profile->n_programs; i++) {
        const Program *program = comparer->profile->programs[i];
        GrownProgram grown = {
            .name = program->name,
            .bytes = program_change(comparer, program, offset),
            .count = program_change(comparer, program, offsetof(Program, n_max)),
            .largest = program_change(comparer, program, offsetof(Program, largest)),
        };
        if (change_exceeds(grown.bytes, result->tolerance) && change_gain(grown.bytes) >= min_gain)
            comparison_rank(result, &grown);
    }
}

Comparison comparison_make(const Profile *profile, Profile *const *baselines, size_t n_baselines,
                           unsigned tolerance)
{
    Comparer comparer = { profile, baselines, { .tolerance = tolerance, .n_baselines = n_baselines } };
    Comparison *result = &comparer.result;
    uint64_t peaks[BASELINES_MAX] = { 0 };

    result->status_differs = profile->complete;
    for (size_t i = 0; i < n_baselines; i++) {
        peaks[i] = baselines[i]->peak;
        if (baselines[i]->status == profile->status)
            result->status_differs = false;
    }
    result->peak = (Change){ median(peaks, n_baselines), profile->peak };
    result->lowest = peaks[0];
    result->highest = peaks[n_baselines - 1];

    if (change_exceeds(result->peak, tolerance))
        result->outcome = GATE_GREW;
    else
        result->outcome = profile->complete ? GATE_PASSED : GATE_UNKNOWN;

    comparer_find_grown(&comparer, offsetof(Program, peak));
    if (result->outcome == GATE_GREW && result->n_grown == 0) {
        comparer_find_grown(&comparer, offsetof(Program, at_peak));
        result->overlap = result->n_grown > 0;
    }
    return *result;
}
