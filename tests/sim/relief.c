/* Relief, in closed loop. */
#include "sim/farm.h"
#include "unit/test.h"

static const Habit quiet = { .size = MIB(20) };
static const Habit slack = { .size = MIB(20), .leak_per_second = MIB(2), .slack_share = PERCENT(100) };
static const Habit leaky = { .size = MIB(20), .leak_per_second = MIB(2) };

#define RELIEVED_FARM(budget, limit)           \
    FARM(budget);                              \
    farm.policy.relief.method = RELIEF_SIGNAL; \
    farm.policy.workers.high = (limit)

TEST(a_worker_that_gives_back_is_never_recycled)
{
    for (int unenforced = 0; unenforced < 2; unenforced++) {
        RELIEVED_FARM(MIB(800), MIB(64));
        farm.unenforced = unenforced;
        farm_add(&farm, 2, quiet);
        farm_add(&farm, 6, slack);
        farm_run(&farm, MINUTES(3));
        CU_ASSERT(farm.counts[ACTION_RELIEVED][REASON_GAVE_BACK] >= 6 * 6);
        CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE) + farm_count(&farm, ACTION_WARN), 0);
        CU_ASSERT_EQUAL(farm.n_broken_rules, 0);
    }
}

TEST(a_leak_is_recycled_as_before_and_asked_ever_less_often)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.replacement = leaky;
    farm_add(&farm, 1, leaky);
    farm_run(&farm, MINUTES(20));
    CU_ASSERT(farm.first_victim_usec > SECONDS(25) && farm.first_victim_usec < SECONDS(27));
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) >= 45);
    CU_ASSERT(farm_count(&farm, ACTION_RELIEF) >= 3 && farm_count(&farm, ACTION_RELIEF) <= 8);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_NOT_RELIEVED], farm_count(&farm, ACTION_RELIEF));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_KILL), 0);
}

TEST(a_slow_request_that_does_not_help_delays_a_recycle_only_once)
{
    RELIEVED_FARM(GIB(8), MIB(30));
    farm.policy.relief.wait_usec = SECONDS(12);
    farm_add(&farm, 1, leaky);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT(farm.first_victim_usec > 0 && farm.first_victim_usec < SECONDS(20));
}

TEST(a_request_that_cannot_be_made_costs_no_wait)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.asking_fails = true;
    farm_add(&farm, 1, slack);
    farm_run(&farm, SECONDS(30));
    CU_ASSERT(farm.first_victim_usec > 0 && farm.first_victim_usec < SECONDS(23));
}

TEST(near_the_budget_workers_are_asked_before_any_is_due)
{
    RELIEVED_FARM(MIB(400), UNLIMITED);
    farm_add(&farm, 3, slack);
    farm_run(&farm, MINUTES(5));
    CU_ASSERT(farm.counts[ACTION_RELIEF][REASON_NEAR_BUDGET] >= 12);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
    CU_ASSERT(farm.peak > MIB(320) && farm.peak < MIB(360));
}

TEST(near_workers_max_a_worker_is_asked_before_it_is_due)
{
    RELIEVED_FARM(MIB(800), UNLIMITED);
    farm.unenforced = true;
    farm.policy.workers.max = MIB(100);
    farm_add(&farm, 1, slack);
    farm_run(&farm, MINUTES(2));
    CU_ASSERT(farm.counts[ACTION_RELIEF][REASON_NEAR_MAX] >= 3);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
}

static uint64_t first_recycle_usec(ReliefMethod method, uint64_t high, uint64_t max, uint64_t rate)
{
    RELIEVED_FARM(MIB(400), high);
    farm.policy.relief.method = method;
    farm.policy.relief.wait_usec = MINUTES(1);
    farm.policy.workers.max = max;
    farm.unenforced = true;
    farm_add(&farm, 1, (Habit){ .size = MIB(20), .leak_per_second = rate });
    while (farm.first_victim == 0)
        farm_run(&farm, SECONDS(1));
    return farm.first_victim_usec;
}

TEST(no_recycle_waits_when_the_budget_or_a_hard_limit_is_at_stake)
{
    static const uint64_t limits[][2] = {
        { UNLIMITED, UNLIMITED }, { MIB(200), UNLIMITED }, { UNLIMITED, MIB(200) }, { MIB(100), MIB(200) }
    };
    for (size_t i = 0; i < ELEMENTSOF(limits); i++)
        for (uint64_t rate = MIB(5); rate <= MIB(80); rate *= 4)
            CU_ASSERT(first_recycle_usec(RELIEF_SIGNAL, limits[i][0], limits[i][1], rate) <=
                      first_recycle_usec(RELIEF_NONE, limits[i][0], limits[i][1], rate) + MSEC(50));
}

TEST(a_shortage_ends_the_wait_for_relief_at_once)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.policy.relief.wait_usec = MINUTES(1);
    farm_add(&farm, 1, (Habit){ .size = MIB(20), .leak_per_second = MIB(2), .leak_max = MIB(60) });
    farm_run(&farm, SECONDS(40));
    CU_ASSERT_EQUAL(farm.hands[1].worker.recycle.deferral, REASON_RELIEF);

    farm.host_lack = MIB(20);
    farm.event_pending = true;
    farm_run(&farm, MSEC(1));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
}

TEST(without_recycling_it_helps_and_ends_nothing)
{
    RELIEVED_FARM(GIB(8), MIB(64));
    farm.policy.recycle.method = RECYCLE_NONE;
    farm_add(&farm, 1, slack);
    farm_add(&farm, 1, leaky);
    farm_run(&farm, MINUTES(10));
    CU_ASSERT(farm.hands[1].weight < MIB(70) && farm.hands[2].weight > GIB(1));
    CU_ASSERT(farm.counts[ACTION_WARN][REASON_NOT_RELIEVED] < 16);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_ABOVE_HIGH], 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE) + farm_count(&farm, ACTION_KILL), 0);
}

TEST(a_leader_that_holds_the_memory_is_asked)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.unenforced = true;
    farm.hands[0].habit = slack;
    farm_run(&farm, MINUTES(2));
    CU_ASSERT(farm_count(&farm, ACTION_RELIEVED) >= 4 && farm.peak < MIB(70));
}

TEST(relief_calls_off_the_early_recycle_of_a_leak)
{
    RELIEVED_FARM(GIB(8), MIB(400));
    farm.policy.leak.window_usec = SECONDS(24);
    farm.policy.leak.horizon_usec = SECONDS(100);
    farm_add(&farm, 1, slack);
    farm_run(&farm, MINUTES(4));
    CU_ASSERT(farm.counts[ACTION_RELIEF][REASON_LEAKING] > 0);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 0);
}

TEST(observe_mode_tells_both_steps)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.policy.workload.mode = MODE_OBSERVE;
    farm_add(&farm, 1, slack);
    farm_run(&farm, MINUTES(2));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RELIEF), 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RECYCLE), 1);
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RELIEVED) + farm_count(&farm, ACTION_WARN), 0);
}

TEST(nobody_is_asked_while_paused_or_protected_or_for_age)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.policy.recycle.max_age_usec = SECONDS(40);
    farm_add(&farm, 1, (Habit){ .size = MIB(100), .is_protected = true });
    farm_add(&farm, 1, quiet);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT_EQUAL(farm.counts[ACTION_RECYCLE][REASON_MAX_AGE], 1);

    farm.governor.sample.watch_only = true;
    farm_add(&farm, 1, slack);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RELIEF), 0);
}

TEST(a_request_that_ends_workers_is_given_up)
{
    RELIEVED_FARM(MIB(800), MIB(64));
    farm.replacement = leaky;
    farm.replacement.exits_when_asked = true;
    farm_add(&farm, 1, farm.replacement);
    farm_run(&farm, MINUTES(5));
    CU_ASSERT_EQUAL(farm_count(&farm, ACTION_RELIEF), RELIEF_EXITS_MAX);
    CU_ASSERT_EQUAL(farm.counts[ACTION_WARN][REASON_EXITED_WHEN_ASKED], RELIEF_EXITS_MAX);
    CU_ASSERT(farm_count(&farm, ACTION_RECYCLE) >= 8);

    recycle_resume(&farm.governor);
    farm_run(&farm, SECONDS(30));
    CU_ASSERT(farm_count(&farm, ACTION_RELIEF) > RELIEF_EXITS_MAX);
}

static unsigned pool_losses(ReliefMethod method, unsigned seed)
{
    RELIEVED_FARM(MIB(600), seed % 2 ? MIB(90) : UNLIMITED);
    farm.policy.relief.method = method;
    farm.replacement = (Habit){ .size = MIB(20),
                                .leak_per_second = MIB(1) << seed / 2 % 5,
                                .exit_usec = MSEC(400) * (seed / 10 % 4),
                                .slack_share = PERCENT(40) * (seed % 3) };
    farm_add(&farm, 1 + seed % 7, farm.replacement);
    farm_run(&farm, MINUTES(1));
    CU_ASSERT_EQUAL(farm.n_broken_rules, 0);
    return farm.n_oom_kills + farm_count(&farm, ACTION_KILL);
}

TEST(no_pool_that_recycling_keeps_safe_has_a_kill_with_relief)
{
    for (unsigned seed = 0; seed < 40; seed++)
        CU_ASSERT(pool_losses(RELIEF_SIGNAL, seed) == 0 || pool_losses(RELIEF_NONE, seed) > 0);
}

/* Six or seven workers that gain 16 MiB/s each. Chance decides which such pools have a kill, either way. */
TEST(relief_adds_no_kills_where_recycling_barely_keeps_up)
{
    unsigned with = 0, without = 0;
    for (unsigned seed = 0; seed < 840; seed++)
        if (seed / 2 % 5 == 4 && seed % 7 >= 5) {
            with += pool_losses(RELIEF_SIGNAL, seed) > 0;
            without += pool_losses(RELIEF_NONE, seed) > 0;
        }
    CU_ASSERT(with <= without);
}
