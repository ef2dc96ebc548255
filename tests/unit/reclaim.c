#include "core/governor.h"
#include "unit/test.h"

#define STEP_USEC MSEC(250)

/* A leader and three workers in a budget of 1000 MiB, with swap. */
typedef struct Bench {
    Policy policy;
    Governor governor;
    Worker leader, workers[3];
    bool busy[3];
    bool pages_stay; /* page-outs end, but free nothing */
    bool slow;       /* page-outs do not end */

    unsigned n_page_outs[3], n_recycles, n_swap_changes;
    Decision last;
} Bench;

static void worker_resize(Worker *worker, uint64_t bytes)
{
    worker->sample.weight = worker->sample.resident = worker->sample.charged = bytes;
}

static void bench_init(Bench *bench, uint64_t each)
{
    *bench = (Bench){ .policy = policy_defaults, .leader = { .pid = 1, .is_leader = true } };
    governor_init(&bench->governor, &bench->policy);
    bench->governor.sample = (Sample){ .now_usec = SECONDS(100),
                                       .budget = MIB(1000),
                                       .swap_free = GIB(4),
                                       .poll_usec = SECONDS(1),
                                       .enforced = true };
    worker_resize(&bench->leader, MIB(100));
    bench->leader.reclaim.able = true;
    governor_add_worker(&bench->governor, &bench->leader);
    for (int i = 0; i < 3; i++) {
        bench->workers[i] = (Worker){ .pid = 10 + i, .born_usec = SECONDS(1), .reclaim.able = true };
        worker_resize(&bench->workers[i], each);
        governor_add_worker(&bench->governor, &bench->workers[i]);
    }
}

static void bench_done(Bench *bench)
{
    governor_done(&bench->governor);
}

static void bench_apply(Bench *bench, const Decision *decision)
{
    bench->n_recycles += decision->action == ACTION_RECYCLE;
    bench->n_swap_changes += decision->reason == REASON_SWAP_CHANGED;
    if (decision->action == ACTION_RECLAIM || decision->reason == REASON_SWAP_CHANGED)
        bench->last = *decision;
    if (decision->action != ACTION_RECLAIM)
        return;

    Worker *worker = decision->worker;
    CU_ASSERT_FALSE_FATAL(worker->is_leader);
    bench->n_page_outs[worker - bench->workers]++;
    if (bench->slow || governor_observes(&bench->governor))
        return;
    if (!bench->pages_stay)
        worker->sample.charged = worker->sample.resident -= decision->amount;
    reclaim_finished(worker, bench->governor.sample.now_usec, false);
}

static void bench_run(Bench *bench, uint64_t usec)
{
    Sample *sample = &bench->governor.sample;
    for (uint64_t end_usec = sample->now_usec + usec; sample->now_usec < end_usec;) {
        sample->now_usec += STEP_USEC;
        sample->used = 0;
        for (int i = 0; i < 3; i++)
            bench->workers[i].sample.cpu_usec += bench->busy[i] ? STEP_USEC / 2 : STEP_USEC / 100;
        WORKER_FOREACH(worker, &bench->governor) {
            worker->sample.usec = sample->now_usec;
            sample->used += worker->sample.resident;
        }
        governor_step(&bench->governor);
        ARRAY_FOREACH(decision, bench->governor.decisions, bench->governor.n_decisions)
            bench_apply(bench, decision);
    }
}

static unsigned page_outs(const Bench *bench)
{
    return bench->n_page_outs[0] + bench->n_page_outs[1] + bench->n_page_outs[2];
}

#define BENCH(each)                    \
    _cleanup_(bench_done) Bench bench; \
    bench_init(&bench, each)

TEST(nothing_is_paged_out_while_there_is_room)
{
    BENCH(MIB(250));
    bench_run(&bench, MINUTES(1));
    CU_ASSERT_EQUAL(page_outs(&bench), 0);
    CU_ASSERT_FALSE(bench.leader.want.memory_low);
}

TEST(a_host_that_asks_only_for_paging_gets_no_recycle)
{
    BENCH(MIB(100));
    bench.policy.recycle.method = RECYCLE_SIGNAL;
    bench.busy[0] = bench.busy[1] = true;
    bench.governor.sample.host_page_out = MIB(250);
    bench_run(&bench, SECONDS(10));
    CU_ASSERT_EQUAL(bench.n_page_outs[2], 1);
    CU_ASSERT_EQUAL(page_outs(&bench), 1);
    CU_ASSERT_EQUAL(bench.n_recycles, 0);
}

TEST(the_longest_idle_goes_first_and_no_more_than_needed)
{
    BENCH(MIB(250));
    bench.busy[0] = bench.busy[2] = true;
    bench_run(&bench, SECONDS(5));
    bench.busy[0] = false;
    bench_run(&bench, SECONDS(5));

    bench.governor.sample.budget = MIB(920);
    bench_run(&bench, SECONDS(10));
    CU_ASSERT_EQUAL(bench.n_page_outs[1], 1);
    CU_ASSERT_EQUAL(page_outs(&bench), 1);
    CU_ASSERT_EQUAL(bench.last.amount, MIB(92));
}

TEST(paging_starts_before_a_grower_reaches_the_line)
{
    BENCH(MIB(200));
    while (page_outs(&bench) == 0 && bench.governor.sample.used < MIB(1000)) {
        worker_resize(&bench.workers[0], bench.workers[0].sample.weight + MIB(10));
        bench_run(&bench, STEP_USEC);
    }
    CU_ASSERT(bench.governor.sample.used < MIB(850));
    CU_ASSERT_EQUAL(bench.n_page_outs[0], 0);
}

TEST(busy_starting_and_protected_workers_stay)
{
    BENCH(MIB(280));
    bench.busy[0] = true;
    bench.workers[1].born_usec = bench.governor.sample.now_usec;
    bench.workers[2].is_protected = true;
    bench_run(&bench, MSEC(2500));
    CU_ASSERT_EQUAL(page_outs(&bench), 0);

    bench_run(&bench, SECONDS(10));
    CU_ASSERT_EQUAL(bench.n_page_outs[1], 1);
    CU_ASSERT_EQUAL(page_outs(&bench), 1);
}

TEST(those_at_work_get_memory_low_only_while_somebody_is_idle)
{
    BENCH(MIB(280));
    bench.slow = bench.busy[0] = true;
    bench_run(&bench, SECONDS(3));
    CU_ASSERT(bench.leader.want.memory_low && bench.workers[0].want.memory_low);
    CU_ASSERT_FALSE(bench.workers[1].want.memory_low);

    bench.busy[1] = bench.busy[2] = true;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT_FALSE(bench.leader.want.memory_low || bench.workers[0].want.memory_low);
}

TEST(a_short_idle_time_shortens_the_grace_of_a_new_worker)
{
    BENCH(MIB(280));
    bench.policy.reclaim.idle_usec = MSEC(400);
    bench.busy[0] = bench.busy[2] = true;
    bench.workers[1].born_usec = bench.governor.sample.now_usec;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT_EQUAL(page_outs(&bench), 0);

    bench_run(&bench, MSEC(250));
    CU_ASSERT_EQUAL(bench.n_page_outs[1], 1);
}

TEST(a_worker_that_waits_for_the_disk_is_not_idle)
{
    BENCH(MIB(280));
    bench.busy[0] = bench.busy[2] = true;
    for (int step = 0; step < 20; step++) {
        bench.workers[1].sample.charged += MIB(2);
        bench_run(&bench, STEP_USEC);
    }
    CU_ASSERT_EQUAL(page_outs(&bench), 0);

    bench_run(&bench, SECONDS(2));
    CU_ASSERT_EQUAL(bench.n_page_outs[1], 1);
}

/* Two workers rest and then wake, while the third is new and at work. */
static void sleepers_wake_beside_a_starter(Bench *bench, uint64_t deadline_usec)
{
    bench->policy.reclaim.start_deadline_usec = deadline_usec;
    bench->policy.recycle.method = RECYCLE_NONE;
    bench->workers[2].born_usec = bench->governor.sample.now_usec;
    bench->slow = bench->busy[2] = true;
    bench_run(bench, SECONDS(3));
    bench->busy[0] = bench->busy[1] = true;
    bench_run(bench, SECONDS(3));
}

static unsigned n_cpu_weight_high(const Bench *bench)
{
    unsigned n = 0;
    WORKER_FOREACH(worker, &bench->governor)
        n += worker->want.cpu_weight_high;
    return n;
}

TEST(those_that_wake_give_way_to_a_starter_until_its_deadline)
{
    BENCH(MIB(280));
    sleepers_wake_beside_a_starter(&bench, SECONDS(10));
    CU_ASSERT(bench.leader.want.memory_low && bench.workers[2].want.memory_low);
    CU_ASSERT(bench.leader.want.cpu_weight_high && bench.workers[2].want.cpu_weight_high);
    CU_ASSERT_FALSE(bench.workers[0].want.memory_low || bench.workers[1].want.memory_low);
    CU_ASSERT_EQUAL(n_cpu_weight_high(&bench), 2);

    bench_run(&bench, SECONDS(5));
    CU_ASSERT_EQUAL(n_cpu_weight_high(&bench), 0);
}

TEST(a_start_is_over_once_the_worker_has_been_idle)
{
    BENCH(MIB(280));
    sleepers_wake_beside_a_starter(&bench, MINUTES(1));
    bench.busy[2] = false;
    bench_run(&bench, SECONDS(2));
    bench.busy[2] = true;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT_EQUAL(n_cpu_weight_high(&bench), 0);
}

TEST(a_short_pause_does_not_end_a_start)
{
    BENCH(MIB(280));
    bench.policy.reclaim.idle_usec = STEP_USEC;
    sleepers_wake_beside_a_starter(&bench, MINUTES(1));
    bench.busy[2] = false;
    bench_run(&bench, 2 * STEP_USEC);
    bench.busy[2] = true;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT(bench.workers[2].want.cpu_weight_high);
}

TEST(a_worker_that_is_to_be_recycled_keeps_its_share_of_the_cpu)
{
    BENCH(MIB(280));
    sleepers_wake_beside_a_starter(&bench, MINUTES(1));
    CU_ASSERT_FALSE(bench.workers[0].want.cpu_weight_high);

    bench.policy.recycle.method = RECYCLE_SIGNAL;
    bench.policy.recycle.busy = BUSY_CPU;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT(bench.workers[0].want.cpu_weight_high);
}

TEST(no_cpu_weight_is_raised_without_a_deadline)
{
    BENCH(MIB(280));
    sleepers_wake_beside_a_starter(&bench, 0);
    CU_ASSERT_EQUAL(n_cpu_weight_high(&bench), 0);
}

TEST(a_page_out_under_way_is_not_repeated)
{
    BENCH(MIB(280));
    bench.slow = true;
    bench_run(&bench, SECONDS(30));
    CU_ASSERT_EQUAL(page_outs(&bench), 1);
}

TEST(weight_that_moves_during_a_page_out_is_no_sign_of_life)
{
    BENCH(MIB(280));
    bench.slow = true;
    bench_run(&bench, SECONDS(5));
    Worker *worker = bench.last.worker;
    uint64_t active_usec = worker->reclaim.active_usec;

    worker->sample.weight += MIB(2);
    bench_run(&bench, SECONDS(1));
    CU_ASSERT_EQUAL(worker->reclaim.active_usec, active_usec);
}

TEST(paging_comes_before_recycling_until_it_proves_useless)
{
    BENCH(MIB(250));
    bench.policy.recycle.method = RECYCLE_SIGNAL;
    bench_run(&bench, SECONDS(5));
    bench.governor.sample.budget = MIB(920);
    bench_run(&bench, SECONDS(10));
    CU_ASSERT_EQUAL(bench.n_recycles, 0);

    bench.pages_stay = true;
    bench.governor.sample.budget = MIB(820);
    bench_run(&bench, SECONDS(10));
    CU_ASSERT_EQUAL(page_outs(&bench), 4);
    CU_ASSERT_EQUAL(bench.n_recycles, 1);
}

TEST(a_worker_that_keeps_waking_is_left_alone)
{
    BENCH(MIB(280));
    bench.busy[1] = bench.busy[2] = true;
    for (int round = 0; round < 20; round++) {
        worker_resize(&bench.workers[0], MIB(280));
        bench.busy[0] = true;
        bench_run(&bench, SECONDS(1));
        bench.busy[0] = false;
        bench_run(&bench, SECONDS(5));
    }
    CU_ASSERT_EQUAL(page_outs(&bench), 3);
}

TEST(files_that_are_read_again_get_room)
{
    BENCH(MIB(250));
    bench_run(&bench, SECONDS(5));
    bench.governor.sample.refaults += 1000;
    bench_run(&bench, SECONDS(5));
    CU_ASSERT(bench.governor.sample.used <= MIB(750));
}

TEST(swap_that_comes_or_goes_is_noticed_once)
{
    BENCH(MIB(280));
    Sample *sample = &bench.governor.sample;
    sample->swap_free = 0;
    bench_run(&bench, SECONDS(5));
    CU_ASSERT_EQUAL(page_outs(&bench) + bench.n_swap_changes, 0);

    sample->swap_free = GIB(1);
    bench_run(&bench, SECONDS(5));
    CU_ASSERT_EQUAL(bench.n_swap_changes, 1);
    CU_ASSERT_EQUAL(page_outs(&bench), 1);

    for (unsigned i = 0; i < 10; i++) {
        sample->swap_free = i % 2 * MIB(3);
        bench_run(&bench, SECONDS(1));
    }
    CU_ASSERT_EQUAL(bench.n_swap_changes, 2);
    CU_ASSERT_EQUAL(bench.last.amount, 0);
}

TEST(a_full_swap_file_of_our_own_comes_with_the_key_that_sizes_it)
{
    BENCH(MIB(280));
    bench.policy.workload.swap = SWAP_FILE;
    bench_run(&bench, SECONDS(1));
    bench.governor.sample.swap_free = 0;
    bench_run(&bench, SECONDS(1));
    CU_ASSERT_PTR_NOT_NULL(strstr(bench.last.detail, "workload.swap_size"));
}

TEST(it_can_be_off_paused_or_observed)
{
    BENCH(MIB(280));
    bench.policy.reclaim.enabled = false;
    bench_run(&bench, SECONDS(5));
    bench.policy.reclaim.enabled = bench.governor.sample.watch_only = true;
    bench_run(&bench, SECONDS(5));
    CU_ASSERT_EQUAL(page_outs(&bench), 0);

    bench.governor.sample.watch_only = false;
    bench.policy.workload.mode = MODE_OBSERVE;
    bench_run(&bench, SECONDS(30));
    CU_ASSERT(page_outs(&bench) >= 1 && page_outs(&bench) <= 3);
    CU_ASSERT_FALSE(bench.leader.want.memory_low);
}
