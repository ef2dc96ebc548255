/*
 * Scores workers.high = auto on generated fleets. Seeds below 8000 are for working on it; the test uses
 * others. AUTO_SEED and AUTO_SEEDS choose the first and their number, and print a table.
 */
#include <stdio.h>

#include "sim/auto-fleet.h"
#include "sim/setting.h"

#define HELD_OUT_SEED 8000
#define HELD_OUT_SEEDS 1

/* Each fleet's share of all its leakers counts the same, or the fastest leaks would decide the figure. */
typedef struct Total {
    FleetScore sum;
    double caught_shares;
    unsigned n_leaking_fleets;
} Total;

static void total_add(Total *total, const FleetScore *score)
{
    total->sum.sound_days += score->sound_days;
    total->sum.n_wrong += score->n_wrong;
    total->sum.n_early += score->n_early;
    total->sum.n_first += score->n_first;
    total->sum.n_first_caught += score->n_first_caught;
    total->sum.n_all += score->n_all;
    total->sum.n_all_caught += score->n_all_caught;
    if (score->n_all > 0) {
        total->caught_shares += (double)score->n_all_caught / score->n_all;
        total->n_leaking_fleets++;
    }
}

static void total_print(const char *habit, const char *shape, const Total *total)
{
    const FleetScore *sum = &total->sum;
    printf("\n%-13s %-6s wrong %4u (%4u leaking) in %6.0f days: %5.2f%%  caught: first %5.1f%% of %4u, all "
           "%5.1f%% of %6u, "
           "by fleet %5.1f%%",
           habit, shape, sum->n_wrong, sum->n_early, sum->sound_days, 100 * sum->n_wrong / sum->sound_days,
           100.0 * sum->n_first_caught / sum->n_first, sum->n_first, 100.0 * sum->n_all_caught / sum->n_all,
           sum->n_all, 100 * total->caught_shares / total->n_leaking_fleets);
}

TEST(auto_scores_on_held_out_seeds)
{
    static const char *const habits[] = { "flat", "long warm-up", "sawtooth", "daily load", "bursts" };
    static const char *const shapes[] = { "alone", "pool", "units" };
    uint64_t first = setting("AUTO_SEED", HELD_OUT_SEED), n_seeds = setting("AUTO_SEEDS", HELD_OUT_SEEDS);
    bool prints = getenv("AUTO_SEEDS");

    Total total = { 0 };
    for (Habit habit = 0; habit < N_HABITS; habit++) {
        for (Shape shape = 0; shape < N_SHAPES; shape++) {
            Total row = { 0 };
            for (uint64_t i = 0; i < n_seeds * N_FLAWS; i++) {
                FleetScore score = auto_fleet_score(first + i / N_FLAWS, shape, habit, (Flaw)(i % N_FLAWS));
                total_add(&row, &score);
                total_add(&total, &score);
            }
            if (prints)
                total_print(habits[habit], shapes[shape], &row);
        }
    }
    if (prints)
        total_print("all", "", &total);

    /* The short form has too few fleets to tell 1% from 3%, or 95% from 90%. */
    double wrong_max = prints ? 0.01 : 0.03, caught_min = prints ? 0.95 : 0.9;
    CU_ASSERT(total.sum.n_wrong < wrong_max * total.sum.sound_days);
    CU_ASSERT(total.sum.n_all_caught >= caught_min * total.sum.n_all);
    CU_ASSERT(total.sum.n_first_caught >= caught_min * total.sum.n_first);
}
