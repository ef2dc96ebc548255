/* workers.high = auto, case by case, and on the recorded weights of real services. */
#include <stdio.h>

#include "core/governor.h"
#include "linux/file.h"
#include "unit/test.h"

#define WORKERS_MAX 4
#define TRACE_MAX 400

/* A worker's weight in MiB, by its age in seconds. */
typedef double Curve(double age);

typedef struct Pool {
    Policy policy;
    Governor governor;
    Worker workers[WORKERS_MAX];
    Curve *curves[WORKERS_MAX], *replacement;
    size_t n_workers;
    uint64_t now_usec;
    pid_t last_pid;

    unsigned n_recycles, n_leaks;
    uint64_t first_weight, last_weight, max_weight; /* at which a worker was recycled */
} Pool;

static void worker_start(Pool *pool, size_t i, Curve *curve, uint64_t age_usec)
{
    pool->curves[i] = curve;
    pool->workers[i] =
        (Worker){ .pid = ++pool->last_pid, .name = "app", .born_usec = pool->now_usec - age_usec };
    CU_ASSERT_FATAL(governor_add_worker(&pool->governor, &pool->workers[i]) == 0);
}

static void pool_init(Pool *pool, size_t n_workers, Curve *curve, uint64_t age_usec)
{
    *pool = (Pool){ policy_defaults, .replacement = curve, .n_workers = n_workers, .now_usec = HOURS(1000) };
    pool->policy.workers.high = SIZE_AUTO;
    pool->policy.recycle.method = RECYCLE_SIGNAL;
    governor_init(&pool->governor, &pool->policy);
    for (size_t i = 0; i < n_workers; i++)
        worker_start(pool, i, curve, age_usec);
}

static void pool_done(Pool *pool)
{
    governor_done(&pool->governor);
}

#define POOL(...)                   \
    _cleanup_(pool_done) Pool pool; \
    pool_init(&pool, __VA_ARGS__)

static void pool_step(Pool *pool)
{
    Governor *governor = &pool->governor;
    governor->sample = (Sample){ pool->now_usec, .budget = UNLIMITED, .poll_usec = SECONDS(1) };
    for (size_t i = 0; i < pool->n_workers; i++) {
        Worker *worker = &pool->workers[i];
        double weight = pool->curves[i]((double)(pool->now_usec - worker->born_usec) / 1e6);
        worker->sample = (WorkerSample){ pool->now_usec, (uint64_t)(weight * (double)MIB(1)),
                                         .gone = worker->recycle.phase == PHASE_DRAINING };
    }

    governor_step(governor);
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        pool->n_leaks += decision->action == ACTION_LEAK;
        if (decision->action != ACTION_RECYCLE)
            continue;
        pool->first_weight = pool->n_recycles++ == 0 ? decision->bytes : pool->first_weight;
        pool->last_weight = decision->bytes;
        pool->max_weight = MAX(pool->max_weight, decision->bytes);
    }
    for (size_t i = 0; i < pool->n_workers; i++) {
        if (pool->workers[i].sample.gone) {
            governor_remove_worker(governor, &pool->workers[i]);
            worker_start(pool, i, pool->replacement, 0);
        }
    }
}

static void pool_run(Pool *pool, uint64_t usec)
{
    for (uint64_t end = pool->now_usec + usec; pool->now_usec < end; pool->now_usec += SECONDS(1))
        pool_step(pool);
}

/* As the daemon does when the mode changes: a new governor, which finds the same processes. */
static void pool_reload(Pool *pool, Mode mode)
{
    Handover *handover = handover_new(&pool->governor);
    governor_done(&pool->governor);
    pool->policy.workload.mode = mode;
    governor_init(&pool->governor, &pool->policy);
    handover_give(&pool->governor, handover);
    ARRAY_FOREACH(worker, pool->workers, pool->n_workers) {
        *worker = (Worker){ .pid = worker->pid, .name = "app", .born_usec = worker->born_usec + MSEC(7) };
        CU_ASSERT_FATAL(governor_add_worker(&pool->governor, worker) == 0);
    }
}

static double flat(_unused_ double age)
{
    return 100;
}

static double leaks_fast(double age)
{
    return 30 + age;
}

static double leaks_later(double age)
{
    return 100 + MAX(age - 600, 0) / 4;
}

static double leaks_slowly(double age)
{
    return 100 + age / 200;
}

static double larger_release(double age)
{
    return 20 + 9 * MIN(age, 100);
}

static double fills_cache(double age)
{
    return 100 + MIN(age, 1800) / 6;
}

static double fills_cache_and_leaks(double age)
{
    return 100 + MIN(age, 720) / 3 + age / 20;
}

static double tiny(double age)
{
    return 2 + MIN(MAX(age - 600, 0), 400) / 10;
}

static double spikes(double age)
{
    double into = age - 600 * (double)(unsigned)(age / 600);
    return age > 600 && into < 240 ? 100 + 30 * MIN(into, 30) : 100;
}

TEST(auto_has_no_limit_until_it_has_learnt_one)
{
    POOL(1, flat, 0);
    pool_run(&pool, SECONDS(50));
    CU_ASSERT_EQUAL(auto_high_limit(pool.workers), UNLIMITED);
    pool_run(&pool, SECONDS(40));
    CU_ASSERT_EQUAL(auto_high_limit(pool.workers), MIB(250));
    CU_ASSERT_EQUAL(pool.workers[0].auto_high.basis, BASIS_SETTLED);
    pool_run(&pool, MINUTES(4));
    CU_ASSERT_EQUAL(auto_high_limit(pool.workers), MIB(220));
}

TEST(auto_names_and_recycles_a_lone_fast_leak_within_minutes)
{
    POOL(1, leaks_fast, 0);
    pool_run(&pool, MINUTES(4));
    CU_ASSERT_EQUAL(pool.n_leaks, 1);
    CU_ASSERT_EQUAL(pool.n_recycles, 1);
}

TEST(auto_works_without_leak_reports)
{
    POOL(1, leaks_slowly, 0);
    pool.policy.leak.detect = false;
    pool_run(&pool, HOURS(12));
    CU_ASSERT_EQUAL(pool.n_leaks, 0);
    CU_ASSERT(pool.n_recycles == 1 && pool.max_weight < MIB(300));
}

TEST(auto_learns_nothing_from_a_pool_in_which_all_leak)
{
    Curve *const curves[] = { leaks_fast, leaks_later, leaks_slowly };
    ARRAY_FOREACH(curve, curves, ELEMENTSOF(curves)) {
        POOL(WORKERS_MAX, *curve, 0);
        pool_run(&pool, HOURS(48));
        CU_ASSERT(pool.n_recycles >= 4 * WORKERS_MAX);
        CU_ASSERT(pool.max_weight < pool.first_weight * TRIAL_TIMES * 11 / 10);
        ARRAY_FOREACH(worker, pool.workers, WORKERS_MAX)
            CU_ASSERT(worker->recycle.restart_loop.on_trial ||
                      auto_high_limit(worker) < pool.first_weight * 21 / 20);
    }
}

TEST(auto_lets_a_larger_release_in)
{
    for (size_t n = 1; n <= WORKERS_MAX; n += WORKERS_MAX - 1) {
        POOL(n, leaks_later, 0);
        pool.replacement = larger_release;
        pool_run(&pool, HOURS(1));
        unsigned n_early = pool.n_recycles;
        pool_run(&pool, HOURS(3));
        CU_ASSERT(n_early == n);
        CU_ASSERT_EQUAL(pool.n_recycles, n_early);
    }
}

TEST(auto_finds_out_that_a_large_cache_is_bounded)
{
    POOL(WORKERS_MAX, fills_cache, 0);
    pool_run(&pool, HOURS(3));
    unsigned n_early = pool.n_recycles;
    pool_run(&pool, HOURS(12));
    CU_ASSERT(n_early <= 4 * WORKERS_MAX);
    CU_ASSERT_EQUAL(pool.n_recycles, n_early);
}

TEST(auto_lets_a_cache_fill_beside_a_slower_leak)
{
    POOL(1, fills_cache_and_leaks, 0);
    pool_run(&pool, HOURS(24));
    CU_ASSERT(pool.n_recycles > 0 && pool.n_recycles < 24);
}

TEST(auto_leaves_tiny_workers_and_spikes_alone)
{
    Curve *const curves[] = { tiny, spikes };
    ARRAY_FOREACH(curve, curves, ELEMENTSOF(curves)) {
        POOL(1, *curve, 0);
        pool_run(&pool, HOURS(2));
        CU_ASSERT_EQUAL(pool.n_recycles, 0);
    }
}

TEST(auto_recycles_a_leaker_that_was_swollen_before_memgov_came)
{
    POOL(1, leaks_fast, MINUTES(10));
    pool_run(&pool, MINUTES(6));
    CU_ASSERT(pool.n_recycles >= 1 && pool.first_weight < MIB(1000));
}

TEST(auto_keeps_what_it_observed_when_it_begins_to_enforce)
{
    POOL(1, leaks_later, 0);
    pool.policy.workload.mode = MODE_OBSERVE;
    pool_run(&pool, MINUTES(25));
    CU_ASSERT_EQUAL(pool.workers[0].recycle.phase, PHASE_WOULD_RECYCLE);

    pool_reload(&pool, MODE_ENFORCE);
    pool_run(&pool, SECONDS(5));
    CU_ASSERT_EQUAL(pool.last_pid, 2);
}

static double trace_mib[TRACE_MAX];
static size_t trace_length;

/* The recordings have a sample every ten seconds. */
static double recorded(double age)
{
    return trace_mib[MIN((size_t)(age / 10), trace_length - 1)];
}

/* Returns the weight at which it was recycled, or 0. */
static uint64_t recording_replay(const char *name, uint64_t age_usec)
{
    char text[128];
    snprintf(text, sizeof(text), "tests/sim/traces/%s.trace", name);
    _cleanup_fclose_ FILE *file = fopen(text, "re");
    CU_ASSERT_FATAL(file != NULL);
    for (trace_length = 0; trace_length < TRACE_MAX && fscanf(file, "%20s", text) == 1; trace_length++) {
        uint64_t kib = 0;
        CU_ASSERT_FATAL(count_parse(text, &kib) == 0);
        trace_mib[trace_length] = (double)kib / 1024;
    }

    POOL(1, recorded, age_usec);
    pool_run(&pool, SECONDS(10) * trace_length - age_usec);
    if (getenv("AUTO_SEEDS") && age_usec == 0)
        printf("\n%-15s recycled at %s", name,
               pool.n_recycles > 0 ? format_size(pool.first_weight).text : "no time");
    return pool.first_weight;
}

TEST(auto_scores_on_recorded_services)
{
    for (uint64_t age_usec = 0; age_usec < MINUTES(10); age_usec += SECONDS(7)) {
        CU_ASSERT_EQUAL(recording_replay("go-sound", age_usec), 0);
        CU_ASSERT_EQUAL(recording_replay("jvm-sound", age_usec), 0);
        CU_ASSERT_EQUAL(recording_replay("node-sound", age_usec), 0);
    }

    /* The sound recordings peak at 63, 435 and 77 MiB. The JVM's leaks end before three times that. */
    static const struct {
        const char *name;
        uint64_t sound;
    } leaks[] = {
        { "go-leak", MIB(63) },
        { "go-slow-leak", MIB(63) },
        { "node-leak", MIB(77) },
        { "node-slow-leak", MIB(77) },
    };
    ARRAY_FOREACH(leak, leaks, ELEMENTSOF(leaks)) {
        uint64_t weight = recording_replay(leak->name, 0);
        CU_ASSERT(weight > leak->sound && weight < 3 * leak->sound);
    }
}
