/* Rules 12 and 13 in closed loop: a recycle must be able to help, and must leave the pool serving. */
#include <stdio.h>

#include "sim/dice.h"
#include "sim/farm.h"
#include "sim/setting.h"

static const Habit sound = { .size = MIB(15) };
static const Habit heavy = { .size = MIB(80) };

static unsigned recycles(const Farm *farm)
{
    return farm_count(farm, ACTION_RECYCLE);
}

static void leader_leak(Farm *farm, uint64_t bytes)
{
    farm->hands[0].habit.leak_per_second = MIB(20);
    farm->hands[0].habit.leak_max = bytes;
}

TEST(a_leaking_leader_costs_no_sound_worker_and_is_named_once)
{
    FARM(MIB(250));
    leader_leak(&farm, MIB(172));
    farm_add(&farm, 4, sound);
    farm_run(&farm, MINUTES(11));
    CU_ASSERT_EQUAL(recycles(&farm), 0);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NOT_RECYCLABLE], 1);
}

TEST(a_worker_that_leaks_beside_a_grown_leader_is_still_recycled)
{
    FARM(MIB(1000));
    leader_leak(&farm, MIB(820));
    farm_add(&farm, 3, sound);
    farm_add(&farm, 1, (Habit){ .size = MIB(15), .leak_per_second = MIB(2), .leak_from_usec = MINUTES(1) });
    farm_run(&farm, MINUTES(3));
    CU_ASSERT_EQUAL(farm.first_victim, 5);
    CU_ASSERT_EQUAL(recycles(&farm), 1);
    CU_ASSERT_EQUAL(farm.n_oom_kills, 0);
}

TEST(a_host_shortage_that_recycling_cannot_end_costs_one_recycle_at_most)
{
    static const struct {
        uint64_t lack;
        unsigned n_recycles;
    } cases[] = { { MIB(500), 0 }, { MIB(20), 1 } };

    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        FARM(UNLIMITED);
        farm.replacement = (Habit){ .size = MIB(15), .start_usec = SECONDS(2) };
        farm_add(&farm, 3, farm.replacement);
        farm_run(&farm, SECONDS(5));
        farm.host_lack = row->lack;
        farm_run(&farm, MINUTES(2));
        CU_ASSERT_EQUAL(recycles(&farm), row->n_recycles);
        CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_HOST_NOT_HELPED], 1);
    }
}

TEST(a_leak_that_makes_the_host_short_is_recycled_each_time)
{
    FARM(UNLIMITED);
    farm.unenforced = true;
    farm.host_room = MIB(200);
    farm.replacement = (Habit){ .size = MIB(10), .leak_per_second = MIB(20) };
    farm_add(&farm, 1, farm.replacement);
    farm_run(&farm, MINUTES(3));
    CU_ASSERT(recycles(&farm) >= 15);
    CU_ASSERT(farm.peak < MIB(250));
}

TEST(a_master_that_replaces_none_keeps_its_last_worker_until_resume)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.concurrency.value = 2;
    farm.respawn_usec = NEVER;
    farm_add(&farm, 4, heavy);
    farm_run(&farm, MINUTES(3));
    CU_ASSERT_EQUAL(governor_set_policy(&farm.governor, &farm.policy), 0);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT_EQUAL(farm_serving(&farm), 1);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NO_REPLACEMENT], 1);
    CU_ASSERT_EQUAL(farm.counts[ACTION_HOLD][REASON_RECYCLING_PAUSED], 1);
    CU_ASSERT(farm.governor.recycle.paused);

    recycle_resume(&farm.governor);
    farm_run(&farm, SECONDS(20));
    CU_ASSERT_EQUAL(farm_serving(&farm), 0);
}

TEST(a_helper_process_does_not_stand_in_for_the_last_worker)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.respawn_usec = NEVER;
    farm_add(&farm, 1, sound);
    farm.hands[1].worker.name[0] = 'h';
    farm_add(&farm, 2, heavy);
    farm_run(&farm, MINUTES(3));
    CU_ASSERT_EQUAL(recycles(&farm), 1);
}

TEST(nor_does_a_helper_that_runs_the_same_interpreter)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.respawn_usec = NEVER;
    farm_add(&farm, 1, sound);
    farm_add(&farm, 3, heavy);
    farm.hands[1].worker.command = "python3 -c resource_tracker.main(4)";
    farm.hands[2].worker.command = "python3 -c spawn_main(pipe_handle=7)";
    farm.hands[3].worker.command = "python3 -c spawn_main(pipe_handle=9)";
    farm.hands[4].worker.command = "python3 -c spawn_main(pipe_handle=11)";
    farm_run(&farm, MINUTES(3));
    CU_ASSERT_EQUAL(recycles(&farm), 2);
}

TEST(a_later_daemon_keeps_the_last_worker_unless_the_master_has_forked_since)
{
    for (unsigned forked = 0; forked < 2; forked++) {
        FARM(MIB(800));
        farm.policy.workers.high = MIB(64);
        farm.governor.recycle.unreplaced_usec =
            forked ? farm.now_usec - SECONDS(1) : farm.now_usec + SECONDS(1);
        farm_add(&farm, 1, heavy);
        farm_run(&farm, SECONDS(20));
        CU_ASSERT_EQUAL(recycles(&farm), forked);
        CU_ASSERT_EQUAL(recycle_unreplaced_usec(&farm.governor) == 0, forked);
    }
}

TEST(a_master_that_forks_on_demand_gets_every_heavy_worker_recycled)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.min_workers = 2;
    farm_add(&farm, 6, heavy);
    farm_run(&farm, MINUTES(2));
    CU_ASSERT_EQUAL(recycles(&farm), 6);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NO_REPLACEMENT], 1);
    CU_ASSERT_EQUAL(farm.counts[ACTION_HOLD][REASON_RECYCLING_PAUSED], 0);
    CU_ASSERT_EQUAL(farm.unserved_usec, 0);
}

TEST(the_next_recycle_waits_for_a_slow_start_and_for_little_else)
{
    static const struct {
        uint64_t start_usec, busy_until_usec, within_usec;
    } cases[] = {
        { 0, 0, MSEC(1500) },
        { 0, NEVER, MSEC(600) },
        { SECONDS(3), 0, SECONDS(4) },
        { SECONDS(10), NEVER, MSEC(11500) },
    };

    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        FARM(MIB(400));
        farm.policy.workers.high = MIB(40);
        Habit habit = { .size = MIB(15),
                        .start_usec = row->start_usec,
                        .busy_until_usec = row->busy_until_usec };
        farm.replacement = habit;
        habit.leak_per_second = MIB(20);
        habit.leak_from_usec = SECONDS(15);
        habit.leak_max = MIB(40);
        farm_add(&farm, 2, habit);
        while (recycles(&farm) == 0 && farm.now_usec < MINUTES(3))
            farm_run(&farm, MSEC(10));
        farm_run(&farm, row->within_usec);
        CU_ASSERT_EQUAL(recycles(&farm), 2);

        /* Under full load, only its weight shows that it is starting, and it has most of that by the end. */
        farm_run(&farm, SECONDS(20));
        CU_ASSERT(farm.unserved_usec <= (row->busy_until_usec > 0 ? row->start_usec / 10 : 0));
    }
}

TEST(a_busy_replacement_that_leaks_from_its_start_does_not_hold_up_its_own_recycle)
{
    for (unsigned by_budget = 0; by_budget < 2; by_budget++) {
        FARM(by_budget ? MIB(400) : GIB(4));
        farm.policy.workers.high = by_budget ? UNLIMITED : MIB(300);
        farm.replacement = (Habit){ .leak_per_second = MIB(40), .busy_until_usec = NEVER };
        farm_add(&farm, 2, sound);
        farm_add(&farm, 1, farm.replacement);
        farm_run(&farm, SECONDS(45));
        CU_ASSERT_EQUAL(recycles(&farm), 5);
        CU_ASSERT(farm.peak < MIB(370));
    }
}

TEST(the_last_old_worker_stays_a_while_if_it_alone_takes_requests)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 4, (Habit){ .size = MIB(10), .leak_per_second = MIB(5), .leak_from_usec = SECONDS(5) });
    while (recycles(&farm) < 3 && farm.now_usec < MINUTES(3))
        farm_run(&farm, MSEC(10));
    farm_run(&farm, SECONDS(4));
    CU_ASSERT_EQUAL(recycles(&farm), 3);
    farm_run(&farm, SECONDS(2));
    CU_ASSERT_EQUAL(recycles(&farm), 4);
}

TEST(workers_that_all_leak_at_once_are_recycled_and_none_is_killed)
{
    for (size_t n = 2; n <= 12; n += 2) {
        FARM(MIB(75) * n);
        farm.policy.workers.high = MIB(60);
        farm.replacement = (Habit){
            .size = MIB(4), .leak_per_second = MIB(48) / n, .exit_usec = SECONDS(3), .stops_when_told = true
        };
        farm_add(&farm, n, farm.replacement);
        farm_run(&farm, MINUTES(2));
        CU_ASSERT(recycles(&farm) >= 20);
        CU_ASSERT_EQUAL(farm.n_oom_kills + farm_count(&farm, ACTION_KILL), 0);
    }
}

TEST(exits_that_outlast_any_hold_start_early_enough)
{
    FARM(MIB(300));
    farm.policy.workers.max_stall_usec = SECONDS(1);
    farm.replacement = (Habit){
        .size = MIB(4), .leak_per_second = MIB(2), .exit_usec = SECONDS(10), .stops_when_told = true
    };
    farm_add(&farm, 4, farm.replacement);

    /* The first workers show how long an exit takes, and that they leak. */
    farm_run(&farm, MINUTES(2));
    farm.n_oom_kills = 0;
    farm_run(&farm, MINUTES(10));
    CU_ASSERT_EQUAL(farm.n_oom_kills + farm_count(&farm, ACTION_KILL), 0);
}

/* A pool of sound workers, whose master may fork at once, late, on demand or never. Returns its weight. */
static uint64_t sound_pool_draw(Farm *farm, Dice *dice)
{
    size_t n = (size_t)dice_between(dice, 2, 13);
    farm->replacement = (Habit){
        .size = (uint64_t)dice_scale(dice, MIB(8), MIB(150)),
        .exit_usec = (uint64_t)dice_scale(dice, MSEC(1), SECONDS(3)),
        .start_usec = dice_chance(dice, 0.5) ? (uint64_t)dice_scale(dice, MSEC(300), SECONDS(5)) : 0,
        .busy_until_usec = dice_chance(dice, 0.3) ? NEVER : 0,
    };
    farm->policy.recycle.concurrency.value = (uint64_t)dice_between(dice, 1, 4);
    farm->policy.recycle.replace_timeout_usec = SECONDS(10);
    farm->unenforced = dice_chance(dice, 0.25);
    farm->min_workers = dice_chance(dice, 0.2) ? n - 1 : 0;
    farm->respawn_usec = (uint64_t)dice_scale(dice, MSEC(5), SECONDS(1));
    farm_add(farm, n, farm->replacement);
    return n * farm->replacement.size + farm->hands[0].habit.size;
}

TEST(rule_12_any_pool_at_half_its_budget_and_limits_is_left_alone)
{
    for (unsigned seed = (unsigned)setting("RULES_SEEDS", 100); seed > 0; seed--) {
        Dice dice = { seed };
        FARM(UNLIMITED);
        farm.budget = 2 * sound_pool_draw(&farm, &dice);
        farm.policy.workers.high = 2 * farm.replacement.size;
        farm.policy.workers.max = dice_chance(&dice, 0.5) ? farm.policy.workers.high : UNLIMITED;
        farm.stall_share = dice_chance(&dice, 0.2) ? PERCENT(30) : 0;
        farm_run(&farm, SECONDS(15));

        unsigned n_remedies =
            recycles(&farm) + farm_count(&farm, ACTION_KILL) + farm_count(&farm, ACTION_THROTTLE);
        if (n_remedies > 0)
            printf("seed %u: %u remedies\n", seed, n_remedies);
        CU_ASSERT_EQUAL(n_remedies, 0);
    }
}

/* The shortage is the leader's, the host's, or that of a budget that the fresh pool fills. */
TEST(rule_13_a_recycle_that_cannot_help_is_not_repeated_in_any_pool)
{
    unsigned n_trials = 0;
    for (unsigned seed = (unsigned)setting("RULES_SEEDS", 150); seed > 0; seed--) {
        Dice dice = { seed };
        FARM(UNLIMITED);
        uint64_t weight = sound_pool_draw(&farm, &dice),
                 taken = (uint64_t)dice_scale(&dice, 0.2 * (double)weight, (double)weight);
        bool by_leader = seed % 3 == 0;
        farm_run(&farm, SECONDS(8));
        if (by_leader) {
            leader_leak(&farm, taken);
            farm.hands[0].habit.leak_per_second = taken / 10;
            farm.budget = (weight + taken) * 100 / 93;
        } else if (seed % 3 == 1) {
            farm.host_lack = taken;
        } else {
            farm.budget = weight * 100 / 93;
        }
        farm_run(&farm, SECONDS(50));

        /* The first trials may run side by side, and one more where the master did not replace the first. */
        uint64_t n_allowed = by_leader ? 0 : farm.policy.recycle.concurrency.value + (farm.min_workers > 0);
        if (farm.n_futile > n_allowed)
            printf("seed %u: %u futile recycles\n", seed, farm.n_futile);
        CU_ASSERT(farm.n_futile <= n_allowed);
        n_trials += farm.n_futile;
    }
    CU_ASSERT(n_trials > 0);
}
