/* The engine's step, on a fake source. */
#include <signal.h>

#include "control/stats.h"
#include "linux/file.h"
#include "unit/fake-engine.h"

#define RECYCLING "workload.budget=1G", "workers.high=100M", "workers.sustain=0"

typedef struct FakeSource {
    FakeEngine fake;
    Member members[100];
    size_t n_members;
    int signal_result;
} FakeSource;

static FakeSource *source_of(const Workload *workload)
{
    return workload->source_data;
}

static void fake_observe(Workload *workload, bool measure_all)
{
    Sample *sample = &workload->governor.sample;
    text_add(&source_of(workload)->fake.calls, measure_all ? "observe " : "observe-watched ");
    sample->poll_usec = HOURS(1);
    sample->used = 0;
    WORKER_FOREACH(worker, &workload->governor) {
        worker->sample.usec = sample->now_usec;
        sample->used += worker->sample.weight;
    }
}

static void fake_reconcile(Workload *workload)
{
    text_add(&source_of(workload)->fake.calls, "reconcile ");
}

static int fake_signal(Workload *workload, Member *member, Reach reach, Outcome *outcome)
{
    FakeSource *source = source_of(workload);
    text_addf(&source->fake.calls, "%s-%s-%d ", format_signal(outcome->signal).text,
              reach == REACH_TOP ? "top" : "all", member->worker.pid);
    if (source->signal_result == 0)
        outcome_add(outcome, member->worker.pid);
    return source->signal_result;
}

static void fake_applied(Workload *workload)
{
    text_add(&source_of(workload)->fake.calls, "applied ");
}

static void fake_member_free(Member *member)
{
    text_addf(&source_of(member->workload)->fake.calls, "free-%d ", member->worker.pid);
}

static void fake_free(Workload *workload)
{
    text_add(&source_of(workload)->fake.calls, "source-free ");
    while (workload->governor.n_workers > 0)
        workload_remove_member(workload, member_of(workload->governor.workers[0]));
}

static PressureScope fake_pressure_scope(_unused_ const Workload *workload)
{
    return PRESSURE_UNKNOWN;
}

static const Source fake_source = {
    .pressure_scope = fake_pressure_scope,
    .observe = fake_observe,
    .reconcile = fake_reconcile,
    .signal = fake_signal,
    .applied = fake_applied,
    .member_free = fake_member_free,
    .free = fake_free,
};

/* PIDs count from 1. */
static Worker *worker_add(FakeSource *source, uint64_t weight)
{
    Member *member = &source->members[source->n_members++];
    *member =
        (Member){ .worker = { .pid = (pid_t)source->n_members, .name = "worker", .sample.weight = weight } };
    CU_ASSERT_EQUAL_FATAL(workload_add_member(source->fake.workload, member), 0);
    return &member->worker;
}

/* Worker 1 is sound, and worker 2 above RECYCLING's limit. */
static Worker *source_init(FakeSource *source, char *const *settings)
{
    *source = (FakeSource){ 0 };
    fake_engine_init(&source->fake, settings);
    source->fake.workload->source = &fake_source;
    source->fake.workload->source_data = source;
    worker_add(source, MIB(10));
    return worker_add(source, MIB(200));
}

TEST(limits_are_lifted_before_the_signal_and_the_signal_is_sent_before_it_is_logged)
{
    FakeSource source;
    source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake),
                           "observe reconcile TERM-top-2 recycle:above-high applied ");
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile applied ");
    fake_engine_done(&source.fake);
}

TEST(a_worker_that_is_gone_is_freed_after_the_core_has_seen_that)
{
    FakeSource source;
    Worker *heavy = source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    fake_engine_step(&source.fake);

    heavy->sample.gone = true;
    worker_add(&source, MIB(10));
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake),
                           "observe reconcile recycled:replaced applied free-2 ");
    fake_engine_done(&source.fake);
}

TEST(the_end_of_the_grace_kills_every_process_of_the_worker)
{
    FakeSource source;
    Worker *heavy =
        source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", "recycle.grace=1s", NULL });
    fake_engine_step(&source.fake);

    heavy->recycle.signalled_usec -= SECONDS(1);
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake),
                           "observe reconcile KILL-all-2 kill:grace-ended applied ");
    fake_engine_done(&source.fake);
}

TEST(a_signal_that_fails_is_logged_as_a_failure_and_starts_no_grace)
{
    FakeSource source;
    Worker *heavy = source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    source.signal_result = -EPERM;
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake),
                           "observe reconcile TERM-top-2 warn:failed applied ");
    fake_engine_step(&source.fake);
    CU_ASSERT_EQUAL(heavy->recycle.phase, PHASE_RUNNING);
    fake_engine_done(&source.fake);
}

TEST(a_worker_that_exits_just_before_its_signal_is_no_failure)
{
    FakeSource source;
    source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    source.signal_result = -ESRCH;
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake),
                           "observe reconcile TERM-top-2 recycle:above-high applied ");
    fake_engine_done(&source.fake);
}

TEST(observe_mode_logs_the_recycle_and_sends_nothing)
{
    FakeSource source;
    source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", "workload.mode=observe", NULL });
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile recycle:above-high applied ");
    fake_engine_done(&source.fake);
}

TEST(only_a_pause_by_the_operator_is_logged_as_one)
{
    FakeSource source;
    Worker *heavy = source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    source.fake.workload->watch_only_until_usec = NEVER;
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile applied ");

    heavy->recycle.logged = REASON_NONE;
    source.fake.workload->paused = true;
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile hold:paused applied ");
    fake_engine_done(&source.fake);
}

TEST(a_blocked_worker_is_not_recycled_even_at_the_budget)
{
    FakeSource source;
    Worker *heavy = source_init(&source, (char *[]){ RECYCLING, "recycle.method=signal", NULL });
    heavy->sample.blocked = REASON_START_LIMIT;
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile hold:start-limit applied ");
    heavy->sample.weight = MIB(1010);
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile warn:start-limit applied ");
    heavy->sample.blocked = REASON_NONE;
    CU_ASSERT_PTR_NOT_NULL(strstr(fake_engine_step(&source.fake), "TERM-top-2"));
    fake_engine_done(&source.fake);
}

TEST(a_paused_workload_gets_back_its_hard_limits_and_no_lower_ones)
{
    FakeSource source;
    Worker *old = source_init(&source, (char *[]){ "workload.budget=1G", "workers.max=300M", NULL });
    Worker *young = worker_add(&source, MIB(10));
    young->born_usec = SECONDS(2);
    Governor *governor = &source.fake.workload->governor;
    source.fake.workload->paused = true;
    fake_engine_step(&source.fake);
    CU_ASSERT_EQUAL(governor->want.max, UNLIMITED);

    governor->paused_limits = (PausedLimits){ SECONDS(1), .max = GIB(2), .worker_max = MIB(400) };
    fake_engine_step(&source.fake);
    CU_ASSERT_EQUAL(governor->want.max, GIB(2));
    CU_ASSERT_EQUAL(old->want.max, MIB(400));
    CU_ASSERT_EQUAL(young->want.max, UNLIMITED);
    fake_engine_done(&source.fake);
}

TEST(a_large_workload_is_measured_whole_only_when_that_is_due)
{
    FakeSource source;
    source_init(&source, (char *[]){ "workload.budget=1G", "leak.detect=no", NULL });
    while (source.n_members < ELEMENTSOF(source.members))
        worker_add(&source, MIB(1));
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe reconcile applied ");
    CU_ASSERT_STRING_EQUAL(fake_engine_step(&source.fake), "observe-watched reconcile applied ");
    fake_engine_done(&source.fake);
}

TEST(a_repeated_warning_is_logged_once)
{
    FakeSource source;
    source_init(&source, NULL);
    for (int i = 0; i < 3; i++)
        workload_warn_ratelimited(source.fake.workload, REASON_FAILED, -EIO, "cannot do %d", i);
    CU_ASSERT_STRING_EQUAL(text_string(&source.fake.calls), "warn:failed ");
    fake_engine_done(&source.fake);
}

TEST(a_problem_is_logged_once_and_shown_until_it_is_cleared)
{
    FakeSource source;
    source_init(&source, NULL);
    Workload *workload = source.fake.workload;
    for (int i = 0; i < 3; i++)
        workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "a.key", .fix = "mend it" }, "try %d", i);
    workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "b.key", .minor = true }, "another");
    CU_ASSERT_STRING_EQUAL(text_string(&source.fake.calls), "warn:no-effect warn:no-effect ");

    WorkloadStatus status = workload_report_get(workload).status;
    CU_ASSERT_STRING_EQUAL(status.state, "degraded");
    CU_ASSERT_EQUAL_FATAL(status.problems.n, 2);
    CU_ASSERT_STRING_EQUAL(status.problems.items[0].message, "try 2");
    CU_ASSERT_STRING_EQUAL(status.problems.items[0].fix, "mend it");

    workload_clear(workload, REASON_NO_EFFECT, "a.key");
    status = workload_report_get(workload).status;
    CU_ASSERT_STRING_EQUAL(status.state, "ok");
    CU_ASSERT_EQUAL(status.problems.n, 1);
    fake_engine_done(&source.fake);
}

/* Takes a step now, and another as if each condition had held for `usec`. Returns the state. */
static const char *state_after(FakeSource *source, uint64_t usec)
{
    Workload *workload = source->fake.workload;
    Audit *audit = &workload->audit;
    fake_engine_step(&source->fake);
    workload->governor.sample.now_usec += usec;
    workload_audit(workload);
    *audit = (Audit){ .workers_key = audit->workers_key, .forking_leader = audit->forking_leader };
    return workload_report_get(workload).status.state;
}

static Worker *leader_alone(FakeSource *source, char *const *settings)
{
    source_init(source, settings);
    Workload *workload = source->fake.workload;
    workload_remove_member(workload, &source->members[1]);
    Worker *leader = &source->members[0].worker;
    leader->is_leader = true;
    leader->born_usec = now_usec();
    leader->sample.weight = MIB(1);
    return leader;
}

TEST(a_leader_without_workers_is_noted_and_is_a_fault_once_it_is_heavy)
{
    FakeSource source;
    Worker *leader = leader_alone(&source, (char *[]){ RECYCLING, NULL });
    CU_ASSERT_STRING_EQUAL(state_after(&source, SECONDS(10)), "no-workers");
    CU_ASSERT_EQUAL(workload_report_get(source.fake.workload).status.n_faults, 0);

    leader->sample.weight = MIB(200);
    CU_ASSERT_STRING_EQUAL(state_after(&source, SECONDS(10)), "degraded");
    worker_add(&source, MIB(1));
    CU_ASSERT_STRING_EQUAL(state_after(&source, SECONDS(10)), "ok");
    fake_engine_done(&source.fake);
}

TEST(a_pool_that_starts_or_has_emptied_is_no_problem)
{
    FakeSource source;
    Worker *leader = leader_alone(&source, (char *[]){ RECYCLING, NULL });
    leader->sample.weight = MIB(200);
    leader->born_usec += MINUTES(10);
    CU_ASSERT_STRING_EQUAL(state_after(&source, MINUTES(10)), "ok");

    Worker *worker = worker_add(&source, MIB(1));
    state_after(&source, MINUTES(20));
    workload_remove_member(source.fake.workload, member_of(worker));
    leader->born_usec = 0;
    CU_ASSERT_STRING_EQUAL(state_after(&source, SECONDS(30)), "ok");
    leader->sample.weight = MIB(1);
    CU_ASSERT_STRING_EQUAL(state_after(&source, HOURS(1)), "ok");
    fake_engine_done(&source.fake);
}

TEST(defaults_raise_no_problem)
{
    FakeSource source;
    leader_alone(&source, NULL);
    source.fake.engine.is_daemon = true;
    CU_ASSERT_STRING_EQUAL(state_after(&source, HOURS(1)), "ok");
    CU_ASSERT_PTR_NULL(source.fake.workload->problems);
    fake_engine_done(&source.fake);
}

TEST(a_budget_that_is_not_kept_is_a_problem_until_it_is)
{
    FakeSource source;
    Worker *leader = leader_alone(&source, (char *[]){ "workload.budget=100M", NULL });
    Workload *workload = source.fake.workload;
    source.fake.engine.is_daemon = true;
    leader->sample.weight = MIB(210);
    state_after(&source, SECONDS(1));
    CU_ASSERT_PTR_NULL(workload->problems);
    state_after(&source, SECONDS(3));
    CU_ASSERT_FATAL(workload->problems && strstr(workload->problems->message, "210%"));

    leader->sample.weight = MIB(50);
    fake_engine_step(&source.fake);
    CU_ASSERT_PTR_NULL(workload->problems);
    fake_engine_done(&source.fake);
}

static size_t warnings_count(const FakeSource *source)
{
    return source->fake.calls.length / strlen("warn:failed ");
}

#define WARN_1(kind) workload_warn_ratelimited(source.fake.workload, REASON_FAILED, 0, kind ": %d", pid)
#define WARN_3(kind) (WARN_1(kind "a"), WARN_1(kind "b"), WARN_1(kind "c"))
#define WARN_9(kind) (WARN_3(kind "a"), WARN_3(kind "b"), WARN_3(kind "c"))

TEST(no_warning_hides_one_of_another_kind)
{
    FakeSource source;
    source_init(&source, NULL);
    int pid = 1;
    for (; pid < 3; pid++) {
        WARN_9("a");
        WARN_9("b");
    }
    CU_ASSERT_EQUAL(warnings_count(&source), 18);

    /* More kinds than the table holds. */
    WARN_9("c");
    WARN_9("d");
    CU_ASSERT_EQUAL(warnings_count(&source), 36);
    fake_engine_done(&source.fake);
}

TEST(a_warning_about_another_thing_is_logged_but_not_for_every_unit)
{
    FakeSource source;
    source_init(&source, NULL);
    for (int name = 'a'; name <= 'z'; name++)
        workload_warn_ratelimited(source.fake.workload, REASON_FAILED, -EIO, "cannot find %c.service", name);
    CU_ASSERT_EQUAL(warnings_count(&source), 4);
    fake_engine_done(&source.fake);
}

TEST(features_are_freed_before_the_source)
{
    FakeSource source;
    source_init(&source, NULL);
    workload_free(source.fake.workload);
    CU_ASSERT_STRING_EQUAL(text_string(&source.fake.calls), "feature-free source-free free-1 free-2 ");
    fake_engine_done(&source.fake);
}
