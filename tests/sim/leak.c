/* The rules of leak detection and of recycling ahead of need, case by case. */
#include "base/text.h"
#include "core/governor.h"
#include "unit/test.h"

#define WORKERS_MAX 100
#define STEP_USEC SECONDS(5)

typedef struct Bench Bench;

/* The weight in MiB of one worker at this minute. */
typedef double Shape(size_t index, double minute);

struct Bench {
    Policy policy;
    Governor governor;
    Worker workers[WORKERS_MAX];
    size_t n_records;
    Decision record; /* the last */
};

static Bench *bench_new(size_t n_workers)
{
    Bench *bench = calloc(1, sizeof(Bench));
    if (!bench)
        abort();
    bench->policy = policy_defaults;
    governor_init(&bench->governor, &bench->policy);
    bench->governor.sample = (Sample){ .now_usec = 1, .budget = UNLIMITED, .poll_usec = STEP_USEC };
    ARRAY_FOREACH(worker, bench->workers, n_workers)
        CU_ASSERT_FATAL(governor_add_worker(&bench->governor, worker) == 0);
    return bench;
}

static void bench_free(Bench *bench)
{
    governor_done(&bench->governor);
    free(bench);
}
DEFINE_CLEANUP(Bench, bench_free)
#define BENCH(name, n_workers) _cleanup_(bench_freep) Bench *name = bench_new(n_workers)

static void bench_step(Bench *bench, Shape *shape)
{
    Governor *governor = &bench->governor;
    Sample *sample = &governor->sample;
    sample->used = 0;
    WORKER_FOREACH(worker, governor) {
        worker->sample.usec = sample->now_usec;
        worker->sample.weight =
            (uint64_t)(shape(worker->index, (double)sample->now_usec / 60e6) * (double)MIB(1));
        sample->used += worker->sample.weight;
    }

    governor_step(governor);
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        if (decision->action == ACTION_LEAK) {
            bench->record = *decision;
            bench->n_records++;
        }
    }
    sample->now_usec += STEP_USEC;
}

static void bench_run_until(Bench *bench, Shape *shape, uint64_t usec)
{
    while (bench->governor.sample.now_usec < usec)
        bench_step(bench, shape);
}

static size_t bench_count_due(const Bench *bench)
{
    size_t n = 0;
    WORKER_FOREACH(worker, &bench->governor)
        n += worker->leak.due;
    return n;
}

static double salt_ramp(_unused_ size_t index, double minute)
{
    return 80 + 12 * minute;
}

TEST(history_takes_little_memory)
{
    CU_ASSERT(sizeof(LeakWorker) <= 512);
}

TEST(one_record_gives_the_rate_and_the_time_left)
{
    BENCH(bench, 1);
    bench->policy.workers.high = MIB(800);
    bench_run_until(bench, salt_ramp, MINUTES(10));
    CU_ASSERT_EQUAL(bench->n_records, 0);
    CU_ASSERT(bench->workers[0].leak.suspect);

    bench_run_until(bench, salt_ramp, MINUTES(50));
    CU_ASSERT_EQUAL(bench->n_records, 1);
    CU_ASSERT(distance((uint64_t)bench->record.growth, MIB(12)) < KIB(100));
    CU_ASSERT_EQUAL(bench->record.limit, MIB(800));
    CU_ASSERT(distance(bench->record.usec, MINUTES(49)) < MINUTES(1));
    CU_ASSERT(distance(leak_forecast(&bench->governor, bench->workers).usec, MINUTES(10)) < SECONDS(10));
    CU_ASSERT_EQUAL(bench_count_due(bench), 0);
}

TEST(the_forecast_names_the_limit_that_comes_first)
{
    BENCH(bench, 2);
    Governor *governor = &bench->governor;
    CU_ASSERT_EQUAL(leak_forecast(governor, bench->workers).usec, NEVER);
    bench_run_until(bench, salt_ramp, MINUTES(15));
    CU_ASSERT_EQUAL(bench->record.limit, 0);
    CU_ASSERT_EQUAL(leak_forecast(governor, bench->workers).usec, NEVER);

    bench->policy.workers.max = MIB(1000);
    CU_ASSERT_EQUAL(leak_forecast(governor, bench->workers).limit, MIB(1000));

    /* Both leaks share the 560 MiB that are left below 90% of the budget. */
    governor->sample.budget = MIB(1200);
    LeakForecast forecast = leak_forecast(governor, bench->workers);
    CU_ASSERT_EQUAL(forecast.limit, MIB(1200));
    CU_ASSERT(distance(forecast.usec, MINUTES(560) / 24) < SECONDS(15));
}

static double salt_staircase(_unused_ size_t index, double minute)
{
    return 80 + 22 * (int)(minute / 2);
}

TEST(a_step_at_each_command_is_a_leak)
{
    BENCH(bench, 1);
    bench_run_until(bench, salt_staircase, MINUTES(25));
    CU_ASSERT_EQUAL(bench->n_records, 1);
    CU_ASSERT(distance((uint64_t)bench->record.growth, MIB(11)) < MIB(3));
}

static double ramp_that_ends(size_t index, double minute)
{
    return salt_ramp(index, MIN(minute, 15));
}

TEST(a_verdict_lapses_when_the_growth_stops)
{
    BENCH(bench, 1);
    bench_run_until(bench, ramp_that_ends, MINUTES(15));
    CU_ASSERT(bench->workers[0].leak.growth > 0);
    bench_run_until(bench, ramp_that_ends, MINUTES(25));
    CU_ASSERT_EQUAL(bench->workers[0].leak.growth, 0);
}

static double first_creeps(size_t index, double minute)
{
    return index == 0 ? 200 + minute : 200;
}

static double all_creep(_unused_ size_t index, double minute)
{
    return first_creeps(0, minute);
}

static double first_catches_up(size_t index, double minute)
{
    return index == 0 ? salt_ramp(index, minute) : 500;
}

TEST(siblings_are_the_reference)
{
    const struct {
        Shape *shape;
        uint64_t usec;
        size_t n_records;
    } cases[] = { { first_creeps, HOURS(2), 1 },
                  { all_creep, HOURS(2), 0 },
                  { first_catches_up, MINUTES(30), 0 } };

    ARRAY_FOREACH(one, cases, ELEMENTSOF(cases)) {
        BENCH(bench, 4);
        bench_run_until(bench, one->shape, one->usec);
        CU_ASSERT_EQUAL(bench->n_records, one->n_records);
    }
}

TEST(another_program_is_no_sibling)
{
    BENCH(bench, 4);
    bench->workers[0].name[0] = 'x';
    bench_run_until(bench, first_creeps, HOURS(2));
    CU_ASSERT_EQUAL(bench->n_records, 0);
}

TEST(instances_of_one_template_are_siblings)
{
    static const char *const units[] = { "proxy@a.service", "proxy@b.service", "proxy@c.service" };
    for (size_t n_records = 0; n_records <= 1; n_records++) {
        BENCH(bench, ELEMENTSOF(units));
        WORKER_FOREACH(worker, &bench->governor) {
            worker->unit = worker->index == 0 && n_records == 0 ? "proxy2@a.service" : units[worker->index];
            string_copy(worker->name, sizeof(worker->name), worker->unit);
        }
        bench_run_until(bench, first_creeps, HOURS(2));
        CU_ASSERT_EQUAL(bench->n_records, n_records);
    }
}

TEST(an_even_fleet_falls_due_a_few_at_a_time)
{
    BENCH(bench, WORKERS_MAX);
    bench->policy.workers.high = MIB(800);
    bench->policy.leak.horizon_usec = MINUTES(30);

    /* All would reach the limit at minute 60. */
    bench_run_until(bench, salt_ramp, MINUTES(29));
    CU_ASSERT_EQUAL(bench_count_due(bench), 0);
    for (unsigned minute = 30; minute <= 56; minute++) {
        size_t n_before = bench_count_due(bench);
        bench_run_until(bench, salt_ramp, MINUTES(minute));
        CU_ASSERT(bench_count_due(bench) - n_before <= 10);
    }
    CU_ASSERT_EQUAL(bench_count_due(bench), WORKERS_MAX);

    bench->policy.leak.horizon_usec = 0;
    bench_run_until(bench, salt_ramp, MINUTES(57));
    CU_ASSERT_EQUAL(bench_count_due(bench), 0);
}

static double ramps_in_order(size_t index, double minute)
{
    return salt_ramp(index, minute) + 2 * (double)index;
}

TEST(for_the_budget_only_the_heaviest_fall_due)
{
    BENCH(bench, 10);
    bench->governor.sample.budget = MIB(8000);
    bench->policy.leak.horizon_usec = MINUTES(20);
    bench->workers[9].is_protected = true;

    bench_run_until(bench, ramps_in_order, MINUTES(30));
    CU_ASSERT_EQUAL(bench_count_due(bench), 0);
    bench_run_until(bench, ramps_in_order, MINUTES(40));
    CU_ASSERT_EQUAL(bench_count_due(bench), 1);
    CU_ASSERT(bench->workers[8].leak.due);
}

TEST(the_record_waits_for_a_look_but_not_for_ever)
{
    BENCH(bench, 2);
    bench->governor.leak.scans = true;
    while (bench->workers[0].leak.scan_usec == 0 && bench->governor.sample.now_usec < HOURS(1))
        bench_step(bench, salt_ramp);
    CU_ASSERT_EQUAL(bench->n_records, 0);

    bench->governor.sample.now_usec -= STEP_USEC - 1;
    leak_scan_done(&bench->workers[0]);
    bench_step(bench, salt_ramp);
    CU_ASSERT_EQUAL(bench->n_records, 1);
    bench_step(bench, salt_ramp);
    CU_ASSERT_EQUAL(bench->n_records, 2);
}

TEST(turning_detection_off_forgets_the_verdicts)
{
    BENCH(bench, 1);
    bench_run_until(bench, salt_ramp, MINUTES(15));
    bench->policy.leak.detect = false;
    bench_run_until(bench, salt_ramp, HOURS(1));
    CU_ASSERT_EQUAL(bench->n_records, 1);
    CU_ASSERT_EQUAL(bench->workers[0].leak.growth, 0);
}
