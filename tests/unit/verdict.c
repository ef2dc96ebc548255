#include "cmd/run/summary/diagnosis-text.h"

#include "unit/test.h"

#define STEP_USEC MSEC(250)

/* A core and two providers in a budget of 600 MiB. */
typedef struct Plan {
    Governor governor;
    Worker workers[3];
    RunStats stats;
    Text text;
} Plan;

static void plan_init(Plan *plan, uint64_t provider_weight)
{
    *plan = (Plan){ .workers = {
                        { .pid = 1, .name = "tofu", .is_leader = true, .sample.weight = MIB(100) },
                        { .pid = 2, .name = "provider", .born_usec = 2, .sample.weight = provider_weight },
                        { .pid = 3, .name = "provider", .born_usec = 3, .sample.weight = provider_weight },
                    } };
    governor_init(&plan->governor, &policy_defaults);
    ARRAY_FOREACH(worker, plan->workers, 3)
        governor_add_worker(&plan->governor, worker);

    uint64_t weight = MIB(100) + 2 * provider_weight;
    plan->governor.sample = (Sample){
        .now_usec = SECONDS(1), .budget = MIB(600), .used = weight, .weight = weight, .enforced = true
    };
}

static void plan_done(Plan *plan)
{
    governor_done(&plan->governor);
    text_done(&plan->text);
}

static void plan_run(Plan *plan, uint64_t usec, unsigned stall_share, uint64_t refaults_a_step)
{
    Sample *sample = &plan->governor.sample;
    for (uint64_t end_usec = sample->now_usec + usec; sample->now_usec < end_usec;) {
        sample->now_usec += STEP_USEC;
        sample->stall_usec += share_of(STEP_USEC, stall_share);
        sample->refaults += refaults_a_step;
        WORKER_FOREACH(worker, &plan->governor)
            worker->sample.usec = sample->now_usec;
        governor_step(&plan->governor);
        run_stats_add_step(&plan->stats, &plan->governor);
    }
}

static void plan_tell(Plan *plan, Action action, Reason reason)
{
    run_stats_add_decision(&plan->stats, &plan->governor,
                           governor_decide(&plan->governor, action, reason, &plan->workers[1]));
}

static const char *plan_cause(Plan *plan, bool failed)
{
    Diagnosis diagnosis = run_diagnose(&plan->stats, failed);
    text_clear(&plan->text);
    if (diagnosis.cause != CAUSE_NONE)
        cause_format(&plan->text, &plan->stats, &diagnosis);
    return text_string(&plan->text);
}

#define PLAN(provider_weight)       \
    _cleanup_(plan_done) Plan plan; \
    plan_init(&plan, provider_weight)

TEST(the_summary_has_peak_stalls_and_actions)
{
    PLAN(MIB(200));
    plan_run(&plan, SECONDS(10) + STEP_USEC, PERCENT(10), 0);
    plan_tell(&plan, ACTION_RECLAIM, REASON_IDLE);
    plan_tell(&plan, ACTION_RECLAIM, REASON_IDLE);
    summary_format(&plan.text, &plan.stats, 3);
    CU_ASSERT_STRING_EQUAL(plan.text.data, "status 3 after 10 s: peak weight 500 MiB against a "
                                           "budget of 600 MiB, stalled for 1 s, 2 page-outs");
}

TEST(a_kill_names_victim_holders_and_budget)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(1), 0, 0);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    CU_ASSERT_STRING_EQUAL(
        plan_cause(&plan, true),
        "failed because it ran out of memory: provider (pid 2, 245 MiB) was killed at the "
        "600 MiB budget. At the peak, 2 x provider held 490 MiB and tofu 100 MiB. It never "
        "reached its full size; try --budget 2G, or --swap zram.");

    Diagnosis diagnosis = run_diagnose(&plan.stats, false);
    CU_ASSERT(diagnosis_is_hidden_kill(&diagnosis));
    CU_ASSERT_PTR_NOT_NULL(
        startswith(plan_cause(&plan, false), "reported success, but it ran out of memory"));
}

TEST(a_job_that_was_run_again_is_no_hidden_kill)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(1), 0, 0);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    plan_tell(&plan, ACTION_WARN, REASON_RETRY);
    CU_ASSERT_STRING_EQUAL(plan_cause(&plan, false), "");
}

TEST(a_kill_far_below_the_budget_blames_the_right_limit)
{
    PLAN(MIB(50));
    plan_run(&plan, SECONDS(1), 0, 0);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    CU_ASSERT_PTR_NOT_NULL(strstr(plan_cause(&plan, true), "the host or an outer limit"));

    plan.stats = (RunStats){ 0 };
    plan_run(&plan, SECONDS(1), 0, 0);
    plan.workers[1].want.max = MIB(52);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    CU_ASSERT_PTR_NOT_NULL(strstr(plan_cause(&plan, true), "try --set workers.max=160M."));
}

TEST(thrashing_with_no_kill_explains_a_failure)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(60), PERCENT(90), 1000);
    plan_run(&plan, MINUTES(5), 0, 0);
    CU_ASSERT_PTR_NOT_NULL(
        startswith(plan_cause(&plan, true),
                   "failed, most likely for lack of memory: provider (pid 3, 245 MiB) thrashed"));
}

TEST(without_pressure_data_refaults_show_thrashing)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(10), 0, 5000);
    CU_ASSERT_EQUAL(run_diagnose(&plan.stats, true).cause, CAUSE_THRASHING);
}

TEST(a_run_that_ended_is_told_a_budget_near_its_peak)
{
    PLAN(MIB(450));
    plan.governor.sample.used = MIB(590);
    plan_run(&plan, SECONDS(20), PERCENT(60), 0);
    Diagnosis diagnosis = run_diagnose(&plan.stats, false);
    CU_ASSERT_EQUAL(diagnosis.cause, CAUSE_STALL);
    CU_ASSERT(diagnosis.suggested > MIB(1100) && diagnosis.suggested <= MIB(1536));
}

TEST(stalls_are_not_blamed_for_the_status_with_swap_or_after_an_interrupt)
{
    PLAN(MIB(245));
    plan_run(&plan, MINUTES(1), PERCENT(60), 1000);
    CU_ASSERT(run_diagnose(&plan.stats, 2).failed);
    CU_ASSERT_FALSE(run_diagnose(&plan.stats, 130).failed);

    plan.governor.sample.swap_free = GIB(1);
    plan_run(&plan, MINUTES(1), PERCENT(60), 1000);
    CU_ASSERT_PTR_NOT_NULL(startswith(plan_cause(&plan, true), "was slowed"));
    CU_ASSERT_FALSE(run_diagnose(&plan.stats, 2).cut_short);
}

TEST(a_budget_past_an_outer_limit_is_not_suggested_alone)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(1), 0, 0);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    plan.stats.room = MIB(600);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(plan_cause(&plan, true), "a machine or container with room for --budget 2G"));
}

TEST(a_kill_at_workers_max_is_told_from_one_at_a_full_budget)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(1), 0, 0);
    plan.workers[1].want.max = MIB(250);
    plan_tell(&plan, ACTION_OOM, REASON_KERNEL_KILL);
    CU_ASSERT_EQUAL(run_diagnose(&plan.stats, 1).bound, BOUND_WORKER_MAX);
    plan.stats.budget_was_hit = true;
    CU_ASSERT_EQUAL(run_diagnose(&plan.stats, 1).bound, BOUND_BUDGET);
}

TEST(memory_is_not_blamed_for_a_full_budget_or_light_stalls)
{
    PLAN(MIB(245));
    plan_run(&plan, MINUTES(5), PERCENT(15), 100);
    CU_ASSERT_STRING_EQUAL(plan_cause(&plan, true), "");
}

TEST(memory_is_not_blamed_for_a_stall_long_past)
{
    PLAN(MIB(245));
    plan_run(&plan, SECONDS(10), PERCENT(90), 1000);
    CU_ASSERT_EQUAL(run_diagnose(&plan.stats, true).cause, CAUSE_THRASHING);
    plan_run(&plan, MINUTES(1), 0, 0);
    CU_ASSERT_STRING_EQUAL(plan_cause(&plan, true), "");
    CU_ASSERT_STRING_EQUAL(plan_cause(&plan, false), "");
}

TEST(stalls_of_the_host_are_not_those_of_a_small_workload)
{
    PLAN(MIB(50));
    plan.governor.sample.enforced = false;
    plan_run(&plan, MINUTES(1), PERCENT(90), 1000);
    CU_ASSERT_STRING_EQUAL(plan_cause(&plan, true), "");
    CU_ASSERT_EQUAL(plan.stats.stall_usec, 0);
}

TEST(a_stall_at_memgovs_own_limit_is_not_blamed_on_the_host)
{
    PLAN(MIB(50));
    plan.workers[2].sample.at_high = true;
    plan_run(&plan, SECONDS(10), PERCENT(90), 0);
    CU_ASSERT_PTR_NOT_NULL(strstr(plan_cause(&plan, false), "at the memory.high that memgov had set."));
    CU_ASSERT_PTR_NULL(strstr(plan_cause(&plan, false), "host"));
}
