/* Single steps of the job scheduler. tests/sim/builds.c has whole builds. */
#include "base/list.h"
#include "core/governor.h"
#include "unit/test.h"

typedef struct Shop {
    Policy policy;
    Governor governor;
    Worker jobs[3];
} Shop;

static void shop_init(Shop *shop, ThrottleMethod method)
{
    *shop = (Shop){ .policy = policy_defaults };
    shop->policy.throttle.method = method;
    governor_init(&shop->governor, &shop->policy);
    shop->governor.sample =
        (Sample){ .now_usec = 1, .budget = MIB(300), .poll_usec = SECONDS(1), .n_cpus = 8, .enforced = true };
    ARRAY_FOREACH(job, shop->jobs, ELEMENTSOF(shop->jobs))
        CU_ASSERT_EQUAL(governor_add_worker(&shop->governor, job), 0);
}

static void shop_done(Shop *shop)
{
    governor_done(&shop->governor);
}

/* Returns how many decisions of this kind the step took. */
static unsigned shop_step(Shop *shop, Action action, unsigned first_mib, unsigned second_mib,
                          unsigned third_mib)
{
    const unsigned mib[] = { first_mib, second_mib, third_mib };
    Sample *sample = &shop->governor.sample;
    sample->now_usec += MSEC(100);
    sample->used = MIB(first_mib + second_mib + third_mib);
    for (size_t i = 0; i < ELEMENTSOF(mib); i++)
        shop->jobs[i].sample =
            (WorkerSample){ .usec = sample->now_usec, .weight = MIB(mib[i]), .resident = MIB(mib[i]) };
    governor_step(&shop->governor);

    unsigned n = 0;
    ARRAY_FOREACH(decision, shop->governor.decisions, shop->governor.n_decisions)
        n += decision->action == action;
    return n;
}

static unsigned shop_crowd(Shop *shop)
{
    shop_step(shop, ACTION_FREEZE, 100, 60, 40);
    return shop_step(shop, ACTION_FREEZE, 105, 65, 40);
}

TEST(only_a_job_that_grows_is_frozen_and_never_the_furthest)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_JOBSERVER);
    CU_ASSERT_EQUAL(shop_crowd(&shop), 1);
    CU_ASSERT(!shop.jobs[0].want.frozen && shop.jobs[1].want.frozen && !shop.jobs[2].want.frozen);
    CU_ASSERT_EQUAL(shop.governor.batch.slots, 3);
}

TEST(a_protected_job_is_never_frozen)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_FREEZE);
    shop.jobs[1].is_protected = true;
    shop_crowd(&shop);
    CU_ASSERT(!shop.jobs[1].want.frozen);
}

TEST(watch_only_thaws_and_fills_the_pool)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_JOBSERVER);
    shop_crowd(&shop);
    shop.governor.sample.watch_only = true;
    CU_ASSERT_EQUAL(shop_step(&shop, ACTION_THAW, 110, 65, 40), 1);
    CU_ASSERT(!shop.jobs[1].want.frozen && shop.governor.batch.slots == 8);
}

TEST(a_policy_without_the_method_thaws)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_FREEZE);
    shop_crowd(&shop);
    shop.policy.throttle.method = THROTTLE_NONE;
    CU_ASSERT_EQUAL(shop_step(&shop, ACTION_THAW, 110, 65, 40), 1);
    CU_ASSERT(!shop.jobs[1].want.frozen);
}

TEST(observing_says_what_it_would_freeze_and_withholds_nothing)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_JOBSERVER);
    shop.policy.workload.mode = MODE_OBSERVE;
    CU_ASSERT_EQUAL(shop_crowd(&shop), 1);
    CU_ASSERT(!shop.jobs[1].want.frozen && shop.governor.batch.slots == 8);
}

TEST(workers_without_a_request_cannot_keep_every_request_waiting)
{
    _cleanup_(shop_done) Shop shop;
    JobRequest older = { 0 }, newer = { 0 };
    shop_init(&shop, THROTTLE_NONE);
    LIST_PREPEND(shop.governor.batch.requests, &older);
    LIST_PREPEND(shop.governor.batch.requests, &newer);
    CU_ASSERT_EQUAL(shop_step(&shop, ACTION_HOLD, 1, 1, 1), 1);
    CU_ASSERT(older.admitted && !newer.admitted);
}

TEST(small_jobs_pass_a_large_one_only_until_max_stall)
{
    _cleanup_(shop_done) Shop shop;
    JobRequest large = { .forecast.peak = MIB(200) }, early = { .forecast.peak = MIB(5) }, late = early;
    shop_init(&shop, THROTTLE_NONE);
    shop.jobs[0].batch = (BatchWorker){ .has_request = true, .forecast.peak = MIB(150) };
    LIST_PREPEND(shop.governor.batch.requests, &large);
    LIST_PREPEND(shop.governor.batch.requests, &early);
    shop_step(&shop, ACTION_HOLD, 150, 1, 1);

    shop.governor.sample.now_usec += shop.policy.workers.max_stall_usec;
    LIST_PREPEND(shop.governor.batch.requests, &late);
    shop_step(&shop, ACTION_HOLD, 150, 1, 1);
    CU_ASSERT(!large.admitted && early.admitted && !late.admitted);
}

TEST(no_room_is_kept_for_a_known_job_that_rests_at_its_peak)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_JOBSERVER);
    shop.jobs[0].batch.forecast.peak = shop.jobs[1].batch.forecast.peak = MIB(100);
    for (int i = 0; i < 4; i++)
        shop_step(&shop, ACTION_FREEZE, 100, 60, 1);
    CU_ASSERT_EQUAL(shop.jobs[0].batch.need, 0);
    CU_ASSERT(shop.jobs[1].batch.need > MIB(40));
}

TEST(a_job_beside_an_idle_helper_takes_what_is_free_without_a_warning)
{
    _cleanup_(shop_done) Shop shop;
    shop_init(&shop, THROTTLE_FREEZE);
    unsigned n_warnings = 0;
    for (unsigned mib = 226; mib <= 256; mib += 6)
        n_warnings += shop_step(&shop, ACTION_WARN, 10, mib, 0);
    CU_ASSERT_EQUAL(n_warnings, 0);
    CU_ASSERT(!shop.jobs[1].want.frozen);
}
