/* Choosing and recycling, in closed loop. */

#include "sim/dice.h"
#include "sim/farm.h"
#include "unit/test.h"

static const Habit quiet = { .size = MIB(20) };

TEST(an_idle_pool_is_left_to_sleep)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 20, quiet);
    farm_run(&farm, SECONDS(5));
    farm.n_steps = 1;
    farm_run(&farm, MINUTES(1));
    CU_ASSERT(farm.n_steps <= 8);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE) + farm_count(&farm, ACTION_WARN), 0);
}

TEST(a_small_worker_in_a_full_pool_gets_no_harsh_limit)
{
    FARM(MIB(400));
    farm.policy.recycle.method = RECYCLE_NONE;
    farm_add(&farm, 1, (Habit){ .size = MIB(2) });
    farm_add(&farm, 1, (Habit){ .size = MIB(365) });
    farm_run(&farm, SECONDS(5));
    CU_ASSERT(farm.hands[1].worker.want.high >= MIB(8));
    CU_ASSERT_NOT_EQUAL(farm.hands[1].worker.want.high, UNLIMITED);
}

TEST(workers_that_start_together_in_a_roomy_budget_cross_no_limit)
{
    FARM(MIB(700));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 16, (Habit){ .size = MIB(36) });
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm.peak, MIB(10 + 16 * 36));
    CU_ASSERT_EQUAL(farm.n_crossings + farm.longest_stall_usec, 0);
}

TEST(a_leaker_goes_when_sustain_ends)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 3, quiet);
    farm_add(&farm, 1, (Habit){ .size = MIB(4), .leak_per_second = MIB(20) });
    farm_run(&farm, SECONDS(20));

    /* It crosses 64 MiB after 3.02 s. */
    CU_ASSERT_EQUAL(farm.first_victim, 5);
    CU_ASSERT(farm.first_victim_usec >= MSEC(3520) && farm.first_victim_usec <= MSEC(3620));
    CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLE][REASON_ABOVE_HIGH], 1);
    CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLED][REASON_REPLACED], 1);
    CU_ASSERT_EQUAL(farm.longest_stall_usec, 0);
}

TEST(a_memory_high_that_fires_just_early_delays_nothing)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm.policy.workers.sustain_usec = 0;
    farm_add(&farm, 1, (Habit){ .size = MIB(4), .leak_per_second = MIB(20) });
    while (farm.hands[1].weight < MIB(64) - KIB(200))
        farm_run(&farm, MSEC(1));

    /* It crosses 10 ms from now. */
    farm.hands[1].worker.sample.at_high = farm.event_pending = true;
    farm_run(&farm, MSEC(14));
    CU_ASSERT_EQUAL(farm.first_victim, 2);
}

TEST(a_slow_leak_goes_before_the_budget)
{
    FARM(MIB(200));
    farm_add(&farm, 3, quiet);
    farm_add(&farm, 1, (Habit){ .size = MIB(20), .leak_per_second = MIB(1) });
    farm_run(&farm, MINUTES(3));
    CU_ASSERT_EQUAL(farm.first_victim, 5);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
    CU_ASSERT(farm.peak < MIB(185));
}

TEST(a_burst_that_ignores_its_signal_is_killed_before_the_kernel_chooses)
{
    FARM(MIB(600));
    farm_add(&farm, 3, (Habit){ .size = MIB(60) });
    farm_run(&farm, SECONDS(3));
    farm_add(&farm, 1, (Habit){ .leak_per_second = GIB(1), .exit_usec = NEVER });
    farm_run(&farm, SECONDS(3));
    CU_ASSERT_EQUAL(farm.first_victim, 5);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
    CU_ASSERT_EQUAL(farm.counts[ACTION_KILL][REASON_BREAKS_BUDGET], 1);
    CU_ASSERT_EQUAL(farm.n_oom_kills, 0);
}

TEST(a_slow_exit_needs_no_second_victim)
{
    FARM(MIB(400));
    farm.policy.recycle.concurrency.value = 4;
    farm_add(&farm, 2, (Habit){ .size = MIB(105) });
    farm_add(&farm, 1, (Habit){ .size = MIB(145), .exit_usec = SECONDS(20) });
    farm_run(&farm, SECONDS(40));
    CU_ASSERT_EQUAL(farm.first_victim, 4);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
}

TEST(pressure_brings_the_line_down_but_is_not_enough_alone)
{
    static const struct {
        uint64_t size;
        unsigned stall_share, n_recycles;
    } cases[] = { { MIB(310), 0, 0 }, { MIB(310), PERCENT(40), 1 }, { MIB(200), PERCENT(40), 0 } };

    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        FARM(MIB(400));
        farm_add(&farm, 1, (Habit){ .size = row->size - MIB(60) });
        farm_add(&farm, 1, (Habit){ .size = MIB(60) });
        farm_run(&farm, SECONDS(5));
        farm.stall_share = row->stall_share;
        farm_run(&farm, SECONDS(30));
        CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), row->n_recycles);
        CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLE][REASON_PRESSURE], row->n_recycles);
    }
}

TEST(tmpfs_stops_recycling_and_is_named)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm.replacement = (Habit){ .size = MIB(2), .leak_per_second = MIB(20), .in_tmpfs = true };
    farm_add(&farm, 1, farm.replacement);
    farm_run(&farm, SECONDS(19));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 2);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_SHARED_MEMORY], 1);
}

TEST(the_leader_and_the_protected_get_no_signal)
{
    FARM(MIB(400));
    farm.hands[0].habit.size = MIB(180);
    farm_add(&farm, 1, (Habit){ .size = MIB(180), .is_protected = true });
    farm_add(&farm, 2, (Habit){ .size = MIB(4) });
    farm_run(&farm, SECONDS(30));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NOT_RECYCLABLE], 1);
}

TEST(a_limit_below_a_fresh_worker_backs_off)
{
    FARM(GIB(1));
    farm.policy.workers.high = MIB(20);
    farm.replacement.size = MIB(50);
    farm_add(&farm, 4, farm.replacement);
    farm_run(&farm, MINUTES(5));
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) <= 2 * 4);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_LIMIT_TOO_LOW], 1);
}

TEST(a_slow_riser_above_the_limit_backs_off_too)
{
    FARM(GIB(2));
    farm.policy.workers.high = MIB(300);
    farm.replacement.size = MIB(500);
    farm_add(&farm, 1, farm.replacement);
    farm_run(&farm, MINUTES(5));
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) <= 7);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_LIMIT_TOO_LOW], 1);
}

TEST(a_fast_leak_is_not_taken_for_a_low_limit)
{
    FARM(GIB(1));
    farm.policy.workers.high = MIB(64);
    farm.replacement = (Habit){ .size = MIB(10), .leak_per_second = MIB(20) };
    farm_add(&farm, 4, farm.replacement);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) >= 50);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_WARN), 0);
}

TEST(a_leak_that_follows_a_large_worker_gets_no_free_run)
{
    FARM(GIB(2));
    farm.policy.workers.sustain_usec = 0;
    farm.replacement = (Habit){ .size = MIB(10), .leak_per_second = MIB(40) };
    farm_add(&farm, 1, (Habit){ .size = MIB(80) });
    farm_run(&farm, SECONDS(12));
    farm.policy.workers.high = MIB(64);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) >= 20);
    CU_ASSERT(farm.peak < MIB(180));
}

TEST(a_leak_that_seems_to_pause_gets_no_more_room_each_time)
{
    for (uint64_t rate = KIB(500); rate <= KIB(1200); rate += KIB(50)) {
        FARM(GIB(1));
        farm.policy.workers.high = MIB(2);
        farm.policy.workers.sustain_usec = MSEC(100);
        farm.replacement = (Habit){ .size = KIB(512), .leak_per_second = rate };
        farm_add(&farm, 1, farm.replacement);
        farm_run(&farm, MINUTES(3));
        CU_ASSERT(farm.peak - farm.hands[0].weight < MIB(5));
    }
}

TEST(a_pool_that_only_just_fits_is_not_recycled_for_ever)
{
    FARM(MIB(400));
    farm.replacement.size = MIB(90);
    farm_add(&farm, 4, farm.replacement);
    farm_run(&farm, MINUTES(2));
    unsigned n_recycles = farm_count(&farm, ACTION_RECYCLE);
    farm_run(&farm, MINUTES(2));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), n_recycles);
    CU_ASSERT_EQUAL(farm.n_oom_kills, 0);
}

TEST(far_over_budget_several_go_within_concurrency)
{
    FARM(UNLIMITED);
    farm.policy.recycle.concurrency.value = 3;
    farm_add(&farm, 9, (Habit){ .size = MIB(100), .exit_usec = SECONDS(1) });
    farm_run(&farm, SECONDS(3));
    farm.budget = MIB(300);
    farm_run(&farm, SECONDS(20));
    CU_ASSERT_EQUAL(farm.most_down, 3);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 8);
    CU_ASSERT_EQUAL(farm.n_oom_kills + farm_count(&farm, ACTION_KILL), 0);
    CU_ASSERT_EQUAL(farm.governor.want.max, MIB(300));
}

TEST(a_worker_that_ignores_its_signal_is_killed_when_grace_ends)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 1, (Habit){ .size = MIB(80), .exit_usec = NEVER });
    farm_run(&farm, SECONDS(40));
    uint64_t waited = farm.first_kill_usec - farm.first_victim_usec;
    CU_ASSERT(waited >= SECONDS(30) && waited <= MSEC(30100));
}

TEST(a_busy_worker_finishes_first_unless_it_would_break_the_budget)
{
    static char *command[] = { "busy", NULL };
    static const unsigned checks[] = { BUSY_CPU, BUSY_COMMAND };

    ARRAY_FOREACH(check, checks, ELEMENTSOF(checks)) {
        for (unsigned breaks = 0; breaks < 2; breaks++) {
            FARM(breaks ? MIB(150) : MIB(400));
            farm.policy.workers.high = MIB(64);
            farm.policy.recycle.busy = *check;
            farm.policy.recycle.busy_command = command;
            farm_add(&farm, 1,
                     (Habit){ .size = MIB(80), .leak_per_second = MIB(5), .busy_until_usec = SECONDS(20) });
            farm_run(&farm, SECONDS(30));
            CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
            CU_ASSERT_EQUAL(farm.n_busy_told, breaks);
            CU_ASSERT(farm.counts[ACTION_HOLD][REASON_BUSY] >= 1);
            CU_ASSERT_EQUAL(farm.n_oom_kills, 0);
        }
    }
}

TEST(observe_mode_says_it_once_and_sets_nothing)
{
    FARM(MIB(400));
    farm.policy.workload.mode = MODE_OBSERVE;
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 2, (Habit){ .size = MIB(80) });
    farm_run(&farm, MINUTES(2));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 2);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_KILL) + farm_count(&farm, ACTION_WARN), 0);
    CU_ASSERT(farm.governor.want.max == UNLIMITED && farm.hands[1].worker.want.high == UNLIMITED);
}

TEST(with_no_remedy_nobody_is_held)
{
    FARM(MIB(200));
    farm.policy.recycle.method = RECYCLE_NONE;
    farm_add(&farm, 1, (Habit){ .leak_per_second = MIB(20) });
    farm_run(&farm, SECONDS(15));
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NO_REMEDY], 1);
    CU_ASSERT_EQUAL(farm.longest_stall_usec, 0);
    CU_ASSERT_EQUAL(farm.n_oom_kills, 1);
}

TEST(a_hard_limit_or_a_budget_below_the_fresh_size_is_no_restart_loop)
{
    for (unsigned by_budget = 0; by_budget < 2; by_budget++) {
        FARM(by_budget ? MIB(60) : MIB(800));
        farm.unenforced = true;
        farm.policy.workers.max = by_budget ? UNLIMITED : MIB(17);
        farm.replacement.size = MIB(16);
        farm_add(&farm, 4, farm.replacement);
        farm_run(&farm, MINUTES(1));
        unsigned n_recycles = farm_count(&farm, ACTION_RECYCLE);
        farm_run(&farm, MINUTES(1));
        CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), n_recycles);
        CU_ASSERT_EQUAL(farm_count(&farm, ACTION_WARN), 1);
    }
}

TEST(a_recycle_that_cannot_be_started_is_tried_again)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm.telling_fails = true;
    farm_add(&farm, 1, (Habit){ .size = MIB(80) });
    farm_run(&farm, SECONDS(50));
    /* After 1, 2, 4, 8 and 16 s. */
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NOT_TOLD], 6);

    farm.telling_fails = false;
    farm_run(&farm, SECONDS(20));
    CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLED][REASON_REPLACED], 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_KILL), 0);
}

TEST(a_worker_that_will_not_die_does_not_block_the_others)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 1, (Habit){ .size = MIB(70), .exit_usec = NEVER, .is_immortal = true });
    farm_add(&farm, 1, (Habit){ .size = MIB(50), .leak_per_second = MIB(1) });
    farm_run(&farm, SECONDS(70));
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_WILL_NOT_DIE], 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 2);
}

TEST(a_share_of_the_workers_leaves_out_the_leader)
{
    FARM(GIB(1));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.concurrency = (Amount){ PERCENT(50), true };
    farm_add(&farm, 3, (Habit){ .size = MIB(80), .exit_usec = SECONDS(1) });
    farm_run(&farm, SECONDS(10));
    CU_ASSERT_EQUAL(farm.most_down, 1);
}

static void farm_prepare_one(Farm *farm)
{
    static char *command[] = { "drain", NULL };
    farm->policy.workers.high = MIB(64);
    farm->policy.recycle.before_command = command;
    farm_add(farm, 1, (Habit){ .size = MIB(80) });
    for (int i = 0; i < 5000 && farm->hands[1].worker.recycle.phase != PHASE_PREPARING; i++)
        farm_run(farm, MSEC(1));
    CU_ASSERT_EQUAL(farm->hands[1].worker.recycle.phase, PHASE_PREPARING);
}

TEST(a_prepared_worker_goes_even_if_its_cause_has_lapsed)
{
    FARM(MIB(400));
    farm_prepare_one(&farm);
    farm.hands[1].weight = farm.hands[1].habit.size = MIB(10);
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
}

TEST(a_worker_that_is_protected_while_it_is_prepared_stays)
{
    FARM(MIB(400));
    farm_prepare_one(&farm);
    farm.hands[1].worker.is_protected = farm.event_pending = true;
    farm.budget = MIB(92);
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
}

TEST(a_reload_that_turns_recycling_off_saves_a_worker_that_is_being_prepared)
{
    FARM(MIB(400));
    farm_prepare_one(&farm);
    farm.policy.recycle.method = RECYCLE_NONE;
    farm.event_pending = true;
    farm.budget = MIB(92);
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
}

TEST(without_a_method_a_busy_worker_is_named_once)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.method = RECYCLE_NONE;
    farm.policy.recycle.busy = BUSY_CPU;
    farm_add(&farm, 1, (Habit){ .size = MIB(80), .busy_until_usec = NEVER });
    farm_add(&farm, 1, (Habit){ .size = MIB(80) });
    farm_run(&farm, SECONDS(30));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_WARN), 2);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_HOLD), 0);
}

TEST(without_a_method_nobody_is_said_to_wait)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.method = RECYCLE_NONE;
    farm.policy.recycle.busy = BUSY_CPU;
    farm_add(&farm, 1, (Habit){ .size = MIB(80), .busy_until_usec = NEVER });
    farm_run(&farm, SECONDS(30));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_WARN), 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_HOLD), 0);
}

TEST(time_in_suspension_does_not_count_against_grace)
{
    FARM(MIB(400));
    farm.policy.workers.high = MIB(64);
    farm_add(&farm, 1, (Habit){ .size = MIB(80), .exit_usec = NEVER });
    farm_run(&farm, SECONDS(5));
    farm.now_usec += HOURS(1);
    governor_extend_deadlines(&farm.governor, HOURS(1));
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_KILL), 0);
    farm_run(&farm, SECONDS(25));
    CU_ASSERT_EQUAL(farm.counts[ACTION_KILL][REASON_GRACE_ENDED], 1);
}

static Habit habit_draw(Dice *dice)
{
    return (Habit){
        .size = (uint64_t)dice_scale(dice, MIB(2), MIB(150)),
        .leak_per_second = dice_chance(dice, 0.5) ? (uint64_t)dice_scale(dice, KIB(100), MIB(200)) : 0,
        .exit_usec = dice_chance(dice, 0.1) ? NEVER : (uint64_t)dice_scale(dice, MSEC(1), SECONDS(10)),
        .busy_until_usec = dice_chance(dice, 0.3) ? (uint64_t)dice_scale(dice, SECONDS(1), SECONDS(60)) : 0,
        .start_usec = dice_chance(dice, 0.2) ? (uint64_t)dice_scale(dice, MSEC(300), SECONDS(5)) : 0,
        .stops_when_told = dice_chance(dice, 0.5),
        .in_tmpfs = dice_chance(dice, 0.05),
        .is_protected = dice_chance(dice, 0.05),
    };
}

static void farm_draw(Farm *farm, Dice *dice)
{
    static char *command[] = { "hook", NULL };
    Policy *policy = &farm->policy;

    policy->workers.high = dice_chance(dice, 0.5) ? (uint64_t)dice_scale(dice, MIB(16), MIB(256)) : UNLIMITED;
    policy->workers.max_stall_usec = (uint64_t)dice_scale(dice, MSEC(100), SECONDS(5));
    policy->recycle.grace_usec = (uint64_t)dice_scale(dice, MSEC(100), SECONDS(30));
    policy->recycle.spacing_usec = dice_chance(dice, 0.3) ? SECONDS(2) : 0;
    policy->recycle.concurrency.value = (uint64_t)dice_between(dice, 1, 5);
    policy->recycle.busy = (unsigned)dice_between(dice, 0, 8);
    policy->recycle.busy_command = command;
    policy->recycle.before_command = dice_chance(dice, 0.2) ? command : NULL;
    policy->recycle.ready_command = dice_chance(dice, 0.2) ? command : NULL;

    farm->unenforced = dice_chance(dice, 0.25);
    farm->stall_share = dice_chance(dice, 0.2) ? PERCENT(30) : 0;
    farm->respawn_usec = dice_chance(dice, 0.1) ? NEVER : (uint64_t)dice_scale(dice, MSEC(5), SECONDS(3));
    farm->min_workers = dice_chance(dice, 0.1) ? 2 : 0;
    farm->host_lack = dice_chance(dice, 0.1) ? (uint64_t)dice_scale(dice, MIB(1), GIB(1)) : 0;
    farm->hands[0].habit.leak_per_second = dice_chance(dice, 0.1) ? MIB(5) : 0;
    farm->replacement = habit_draw(dice);
    for (unsigned n = (unsigned)dice_between(dice, 1, 13); n > 0; n--)
        farm_add(farm, 1, habit_draw(dice));
}

/* Whatever the pool and the policy, the rules hold. A failure prints its seed. */
TEST(the_rules_hold_for_any_pool)
{
    unsigned n_recycles = 0, n_holds = 0;
    for (unsigned seed = 1; seed <= 400; seed++) {
        Dice dice = { seed };
        FARM((uint64_t)dice_scale(&dice, MIB(200), GIB(2)));
        farm_draw(&farm, &dice);
        farm_run(&farm, SECONDS(45));

        bool holds = farm.n_broken_rules == 0 && farm.most_down <= farm.policy.recycle.concurrency.value &&
                     farm.longest_stall_usec <= farm.policy.workers.max_stall_usec + MSEC(20);
        if (!holds)
            printf("seed %u: %u broken rules, %zu down at once, a stall of %s\n", seed, farm.n_broken_rules,
                   farm.most_down, format_time(farm.longest_stall_usec).text);
        CU_ASSERT(holds);
        n_recycles += farm_count(&farm, ACTION_RECYCLE);
        n_holds += farm_count(&farm, ACTION_THROTTLE);
    }
    CU_ASSERT(n_recycles > 1000 && n_holds > 100);
}
