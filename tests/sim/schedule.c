/* Recycling by age, the window and the lock, in closed loop. */
#include "sim/farm.h"
#include "unit/test.h"

static const Habit quiet = { .size = MIB(20) };
static char *lock_command[] = { "lock", NULL };

TEST(workers_that_start_together_age_apart)
{
    FARM(MIB(800));
    farm.policy.recycle.max_age_usec = SECONDS(100);
    farm.policy.recycle.concurrency.value = 8;
    farm_add(&farm, 8, quiet);
    farm_run(&farm, MSEC(89900));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);

    for (int i = 0; i < 21; i++) {
        unsigned before = farm_count(&farm, ACTION_RECYCLE);
        farm_run(&farm, MSEC(500));
        CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) <= before + 1);
    }
    CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLE][REASON_MAX_AGE], 8);
}

TEST(old_workers_keep_to_busy_checks_spacing_and_concurrency)
{
    FARM(MIB(800));
    farm.policy.recycle.max_age_usec = SECONDS(30);
    farm.policy.recycle.max_age_jitter = 0;
    farm.policy.recycle.busy = BUSY_CPU;
    farm.policy.recycle.spacing_usec = SECONDS(4);
    farm_add(&farm, 4, (Habit){ .size = MIB(20), .busy_until_usec = SECONDS(40), .exit_usec = SECONDS(1) });
    farm_run(&farm, SECONDS(47));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 2);
    CU_ASSERT_EQUAL(farm.n_busy_told, 0);
    CU_ASSERT_EQUAL(farm.most_down, 1);
}

TEST(a_closed_window_defers_what_can_wait_and_costs_few_steps)
{
    FARM(MIB(800));
    farm.policy.recycle.max_age_usec = SECONDS(5);
    farm.policy.recycle.busy = BUSY_CPU;
    farm.policy.workers.high = MIB(64);
    farm.governor.sample.window_wait_usec = HOURS(3);
    farm_add(&farm, 1, quiet);
    farm_add(&farm, 1, (Habit){ .size = MIB(100) });
    farm_run(&farm, SECONDS(10));
    farm.n_steps = 1;
    farm_run(&farm, MINUTES(1));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
    CU_ASSERT_EQUAL(farm.counts[ACTION_HOLD][REASON_WINDOW], 2);
    CU_ASSERT(farm.n_steps < 50);

    farm.governor.sample.window_wait_usec = 0;
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 2);
}

TEST(neither_window_nor_lock_costs_the_budget_or_workers_max)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        FARM(MIB(400));
        farm.policy.workers.high = MIB(64);
        farm.policy.workers.max = variant & 1 ? MIB(200) : UNLIMITED;
        farm.policy.recycle.lock_command = variant & 2 ? lock_command : NULL;
        farm.governor.sample.window_wait_usec = variant & 2 ? 0 : HOURS(3);
        farm_add(&farm, 1, (Habit){ .size = MIB(4), .leak_per_second = MIB(10), .exit_usec = SECONDS(1) });
        farm_run(&farm, SECONDS(50));

        CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
        CU_ASSERT(farm.peak > (variant & 1 ? MIB(120) : MIB(340)));
        CU_ASSERT(farm.peak < (variant & 1 ? MIB(210) : MIB(390)));
        CU_ASSERT_EQUAL(farm.n_oom_kills + farm_count(&farm, ACTION_KILL), 0);
        CU_ASSERT_EQUAL(farm.counts[ACTION_HOLD][variant & 2 ? REASON_LOCK : REASON_WINDOW], 1);
        CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_LOCK_SKIPPED], variant >> 1);
    }
}

static void lock_grant(Farm *farm)
{
    farm->governor.recycle.lock.granted_usec = farm->now_usec;
    farm->event_pending = true;
}

TEST(a_turn_spans_before_command_and_the_replacement_and_no_second_recycle)
{
    FARM(MIB(800));
    const RecycleLock *lock = &farm.governor.recycle.lock;
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.lock_command = farm.policy.recycle.before_command = lock_command;
    farm.respawn_usec = SECONDS(3);
    farm_add(&farm, 2, (Habit){ .size = MIB(100) });
    farm_run(&farm, SECONDS(5));
    CU_ASSERT(lock->turn == 1 && farm_count(&farm, ACTION_RECYCLE) == 0);

    lock_grant(&farm);
    farm_run(&farm, SECONDS(2));
    CU_ASSERT(lock->turn == 1 && lock->in_use && farm_count(&farm, ACTION_RECYCLE) == 1);
    farm_run(&farm, SECONDS(10));
    CU_ASSERT(lock->turn == 2 && lock->granted_usec == 0 && farm_count(&farm, ACTION_RECYCLE) == 1);

    farm.hands[1].worker.is_protected = farm.hands[2].worker.is_protected = true;
    farm_run(&farm, SECONDS(1));
    CU_ASSERT_EQUAL(lock->turn, 0);
}

TEST(a_worker_that_has_become_busy_gives_its_turn_back)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.lock_command = farm.policy.recycle.busy_command = lock_command;
    farm.policy.recycle.busy = BUSY_COMMAND;
    farm_add(&farm, 1, (Habit){ .size = MIB(100) });
    farm_run(&farm, SECONDS(5));
    CU_ASSERT_EQUAL(farm.governor.recycle.lock.turn, 1);

    farm.hands[1].habit.busy_until_usec = HOURS(1);
    lock_grant(&farm);
    farm_run(&farm, SECONDS(15));
    CU_ASSERT_EQUAL(farm.governor.recycle.lock.turn + farm_count(&farm, ACTION_RECYCLE), 0);
}

TEST(the_lock_is_kept_while_no_replacement_comes)
{
    FARM(MIB(800));
    farm.policy.workers.high = MIB(64);
    farm.policy.recycle.lock_command = lock_command;
    farm.respawn_usec = NEVER;
    farm_add(&farm, 1, (Habit){ .size = MIB(100) });
    farm_run(&farm, SECONDS(5));
    lock_grant(&farm);
    farm_run(&farm, MINUTES(2));
    CU_ASSERT(farm.governor.recycle.lock.in_use);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_LOCK_KEPT], 1);

    recycle_resume(&farm.governor);
    farm_run(&farm, SECONDS(11));
    CU_ASSERT_EQUAL(farm.governor.recycle.lock.turn, 0);
}
