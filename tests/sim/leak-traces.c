/*
 * Precision and recall on synthetic traces. Seeds below 1000 are for working on the detector; the test
 * uses others. LEAK_SEED and LEAK_SEEDS choose the first and their number, and print a table.
 */
#include <stdio.h>

#include "core/governor.h"
#include "sim/setting.h"
#include "sim/trace.h"
#include "unit/test.h"

#define HELD_OUT_SEED 1000
#define HELD_OUT_SEEDS 8

#define DAY_SECONDS 86400.0
#define TRACE_SECONDS (9 * DAY_SECONDS)

/* A verdict comes too late once the leak has added this many times the worker's sound weight. */
#define TOO_LATE_TIMES 3
/* Before it has added this much, a verdict is right only by luck. */
#define TOO_EARLY_TIMES 0.05

typedef struct Score {
    unsigned n_sound, n_accused;
    unsigned n_leaking, n_found, n_rated;
    double grown; /* the sum, over those found, of what had leaked by then, in sound weights */
} Score;

typedef struct Subject {
    Trace trace;
    Worker worker;
    bool started, judged;
} Subject;

static void score_add(Score *sum, const Score *score)
{
    sum->n_sound += score->n_sound;
    sum->n_accused += score->n_accused;
    sum->n_leaking += score->n_leaking;
    sum->n_found += score->n_found;
    sum->n_rated += score->n_rated;
    sum->grown += score->grown;
}

static double subject_grown(const Subject *subject)
{
    return subject->trace.leaked * subject->trace.base / trace_sound_weight(&subject->trace);
}

/* A verdict that comes too early is a false one, and the leak counts as missed too. */
static void verdict_score(Score *score, const Decision *decision)
{
    Subject *subject = CONTAINER_OF(decision->worker, Subject, worker);
    if (subject->judged)
        return;

    subject->judged = true;
    if (subject_grown(subject) < TOO_EARLY_TIMES) {
        score->n_accused++;
        return;
    }
    double ratio = (double)decision->growth / (60 * subject->trace.leak_rate * subject->trace.base);
    score->n_found++;
    score->n_rated += ratio > 0.5 && ratio < 2;
    score->grown += subject_grown(subject);
}

static void subject_sample(Subject *subject, Governor *governor, double now, double load)
{
    if (now < subject->trace.born)
        return;
    if (!subject->started) {
        subject->worker.born_usec = governor->sample.now_usec;
        CU_ASSERT_FATAL(governor_add_worker(governor, &subject->worker) == 0);
        subject->started = true;
    }
    subject->worker.sample.weight = (uint64_t)(int64_t)trace_weight(&subject->trace, now, load);
    subject->judged |= subject->trace.leaks && subject_grown(subject) > TOO_LATE_TIMES;
}

static Score program_score(Dice *dice, const Program *program)
{
    Policy policy = policy_defaults;
    policy.workers.high = program->high > 0 ? (uint64_t)program->high : UNLIMITED;
    Governor governor;
    governor_init(&governor, &policy);
    governor.sample = (Sample){ .budget = UNLIMITED, .poll_usec = SECONDS(10) };

    Subject subjects[TRACE_WORKERS_MAX] = { 0 };
    for (size_t i = 0; i < program->n_workers; i++)
        subjects[i].trace = trace_generate(dice, program, i);

    Score score = { .n_leaking = (unsigned)program->n_leaking,
                    .n_sound = (unsigned)(program->n_workers - program->n_leaking) };
    double now = 0;
    for (bool open = true; open && now < TRACE_SECONDS;) {
        double load = program_load(program, now);
        governor.sample.now_usec = 1 + (uint64_t)(now * 1e6);
        open = false;
        ARRAY_FOREACH(subject, subjects, program->n_workers) {
            subject_sample(subject, &governor, now, load);
            open |= !subject->judged;
        }

        governor.n_decisions = 0;
        leak_step(&governor);
        ARRAY_FOREACH(decision, governor.decisions, governor.n_decisions)
            verdict_score(&score, decision);
        now += dice_chance(dice, 0.2) ? dice_scale(dice, 0.01, 10) : 10;
    }
    governor_done(&governor);
    return score;
}

/* Each seed gives one program with this habit and flaw. */
static Score kind_score(Habit habit, Flaw flaw, bool has_siblings, uint64_t first_seed, uint64_t n_seeds)
{
    Score sum = { 0 };
    for (uint64_t seed = first_seed; seed < first_seed + n_seeds; seed++) {
        Dice dice = { ((seed * N_HABITS + habit) * N_FLAWS + flaw) * 2 + has_siblings };
        Program program = program_generate(&dice, habit, flaw, has_siblings);
        Score score = program_score(&dice, &program);
        score_add(&sum, &score);
    }
    return sum;
}

static void score_print(const char *name, const char *company, const Score *score)
{
    printf("\n%-13s %-9s false %3u of %4u  found %4u of %4u  rate within 2x %4u  mean growth by then %3.0f%%",
           name, company, score->n_accused, score->n_sound, score->n_found, score->n_leaking, score->n_rated,
           100 * score->grown / score->n_found);
}

TEST(precision_and_recall_on_held_out_seeds)
{
    static const char *const names[] = { "flat", "long warm-up", "sawtooth", "daily load", "bursts" };
    uint64_t first = setting("LEAK_SEED", HELD_OUT_SEED), n_seeds = setting("LEAK_SEEDS", HELD_OUT_SEEDS);
    bool prints = getenv("LEAK_SEEDS");

    Score total = { 0 };
    for (Habit habit = 0; habit < N_HABITS; habit++) {
        for (int has_siblings = 0; has_siblings <= 1; has_siblings++) {
            Score row = { 0 };
            for (Flaw flaw = 0; flaw < N_FLAWS; flaw++) {
                Score score = kind_score(habit, flaw, has_siblings, first, n_seeds);
                score_add(&row, &score);
            }
            score_add(&total, &row);
            if (prints)
                score_print(names[habit], has_siblings ? "siblings" : "alone", &row);
        }
    }

    double precision = (double)total.n_found / (total.n_found + total.n_accused);
    double recall = (double)total.n_found / total.n_leaking;
    if (prints) {
        score_print("all", "", &total);
        printf("\nprecision %.3f, recall %.3f\n", precision, recall);
    }
    CU_ASSERT(precision >= 0.95);
    CU_ASSERT(recall >= 0.95);
}
