/* Builds under the real core. `make bench-builds-sim` prints the figures. */
#include <stdio.h>

#include "sim/build.h"
#include "unit/test.h"

/* The report takes other builds than the tests, on which the estimates were tuned. */
#define FIRST_SEED (getenv("SIM_REPORT") ? 50001U : 10001U)
#define N_BUILDS 1000

typedef struct Tally {
    unsigned n_failed, n_hung, n_unexplained, n_retries, n_paged_out;
    double ratio; /* the mean time of those that succeed, against the oracle's */
    uint64_t longest_freeze_usec;
} Tally;

static Tally builds_run(const char *title, unsigned n, unsigned min, unsigned max, BuildSetup setup)
{
    Tally tally = { 0 };
    if (getenv("SIM_REPORT"))
        n = N_BUILDS;

    for (unsigned i = 0; i < n; i++) {
        Build build = build_generate(FIRST_SEED + i, PERCENT(min), PERCENT(max));
        BuildResult result = build_govern(&build, setup);
        tally.n_failed += result.failed;
        tally.n_hung += result.hung;
        tally.n_unexplained += result.failed && !result.explained;
        tally.n_retries += result.n_retries;
        tally.n_paged_out += result.n_paged_out;
        tally.longest_freeze_usec = MAX(tally.longest_freeze_usec, result.longest_freeze_usec);
        if (!result.failed)
            tally.ratio += (double)result.usec / (double)build_oracle_usec(&build);
    }
    tally.ratio /= MAX(n - tally.n_failed, 1);

    if (getenv("SIM_REPORT"))
        printf("%-28s largest job %2u-%3u%%: of %u, %u hang, %4u fail; time %.3f; %u retries\n", title, min,
               max, n, tally.n_hung, tally.n_failed, tally.ratio, tally.n_retries);
    CU_ASSERT_EQUAL(tally.n_hung, 0);
    return tally;
}

TEST(first_runs_succeed_and_keep_up_with_the_oracle)
{
    Tally tally = builds_run("jobserver", N_BUILDS, 15, 50, (BuildSetup){ .tool = TOOL_MAKE });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT(tally.ratio <= 1.35);
}

TEST(freezing_alone_does_as_well)
{
    Tally tally = builds_run("freeze", 200, 15, 50, (BuildSetup){ .tool = TOOL_XARGS });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT(tally.ratio <= 1.4);
}

TEST(a_surprise_of_most_of_the_budget_seldom_fails_and_is_explained)
{
    Tally tally = builds_run("jobserver", N_BUILDS, 50, 90, (BuildSetup){ .tool = TOOL_MAKE });
    CU_ASSERT(tally.n_failed > 0 && tally.n_failed < 50);
    CU_ASSERT_EQUAL(tally.n_unexplained, 0);
}

TEST(small_jobs_of_another_kind_are_packed_around_large_ones)
{
    Tally one = builds_run("jobserver", 200, 50, 90, (BuildSetup){ .tool = TOOL_MAKE });
    Tally two = builds_run("jobserver, two programs", 200, 50, 90, (BuildSetup){ .two_kinds = true });
    CU_ASSERT(two.ratio <= one.ratio * 0.9);
}

/* As an aligner does, that loads its index, works for long, and sorts at the end. */
TEST(jobs_that_rest_and_then_double_all_fit)
{
    static const uint64_t weights[] = { MIB(150), MIB(150), MIB(150), MIB(150), MIB(150), MIB(330) };
    Build build = { .n_jobs = 16, .budget = GIB(1), .parallelism = 16 };
    ARRAY_FOREACH(job, build.jobs, build.n_jobs)
        *job =
            (BuildJob){ MIB(330), MSEC(500), SECONDS(6), .trace = weights, .n_points = ELEMENTSOF(weights) };

    BuildResult result = build_govern(&build, (BuildSetup){ .tool = TOOL_MAKE });
    CU_ASSERT(!result.failed && build_fixed(&build, 4).failed);
    /* Seven rounds where -j3 takes six, since room is kept for a surprise until the first jobs have ended. */
    CU_ASSERT(result.usec <= share_of(build_fixed(&build, 3).usec, PERCENT(120)));
}

TEST(with_retry_none_fails)
{
    Tally tally = builds_run("job --retry", N_BUILDS, 15, 90, (BuildSetup){ .tool = TOOL_RETRY });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT(tally.n_retries > 0);
}

TEST(with_remembered_peaks_none_fails)
{
    Tally tally = builds_run("jobserver, second run", 200, 15, 90, (BuildSetup){ .remembered = true });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT(tally.ratio <= 1.15);
}

TEST(with_a_limit_on_each_job_none_fails)
{
    Tally tally = builds_run("jobserver, workers.max", 200, 50, 80, (BuildSetup){ .bounded = true });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
}

TEST(admission_alone_is_enough_for_known_jobs)
{
    BuildSetup setup = { .tool = TOOL_REQUESTS, .remembered = true, .no_freezing = true };
    Tally tally = builds_run("job, no freezing, second run", 200, 15, 90, setup);
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT_EQUAL(tally.longest_freeze_usec, 0);
}

TEST(frozen_jobs_are_paged_out)
{
    Tally tally = builds_run("jobserver, swap", 100, 50, 90, (BuildSetup){ .swap = GIB(16) });
    CU_ASSERT_EQUAL(tally.n_failed, 0);
    CU_ASSERT(tally.n_paged_out > 0);
}

TEST(max_stall_holds)
{
    BuildSetup setup = { .tool = TOOL_XARGS, .max_stall_usec = SECONDS(5) };
    Tally tally = builds_run("freeze, max_stall = 5s", 200, 15, 50, setup);
    CU_ASSERT_EQUAL(tally.longest_freeze_usec, SECONDS(5));
}

TEST(jobs_that_cannot_fit_fail_and_never_hang)
{
    Tally tally = builds_run("job --retry", 50, 110, 150, (BuildSetup){ .tool = TOOL_RETRY });
    CU_ASSERT_EQUAL(tally.n_failed, getenv("SIM_REPORT") ? N_BUILDS : 50);
}

TEST(the_mixed_build_beats_every_fixed_parallelism)
{
    static const size_t firsts[] = { 0, 4, 10, 16, 20 };
    ARRAY_FOREACH(first, firsts, ELEMENTSOF(firsts)) {
        Build build = build_mixed(*first, 1);
        BuildResult governed = build_govern(&build, (BuildSetup){ .tool = TOOL_MAKE });
        CU_ASSERT(build_fixed(&build, 3).failed && !governed.failed);
        CU_ASSERT(governed.usec <= share_of(build_fixed(&build, 2).usec, PERCENT(85)));
    }
}

TEST(unknown_jobs_that_cannot_be_held_start_with_care)
{
    for (unsigned share = 10; share <= 90; share += 10) {
        Build build = { .n_jobs = 16, .budget = GIB(4), .parallelism = 16 };
        for (unsigned i = 0; i < build.n_jobs; i++)
            build.jobs[i] = (BuildJob){ share_of(build.budget, PERCENT(share - i % 3)), SECONDS(9),
                                        SECONDS(3), .shape = SHAPE_STEPS };

        BuildResult result = build_govern(&build, (BuildSetup){ .tool = TOOL_REQUESTS, .no_freezing = true });
        CU_ASSERT(!result.failed && !result.hung && result.n_freezes == 0);
        CU_ASSERT(share > 30 || result.most_running >= 2);
    }
}

TEST(plenty_of_memory_costs_nothing)
{
    for (unsigned i = 0; i < 50; i++) {
        Build build = build_generate(FIRST_SEED + i, PERCENT(15), PERCENT(50));
        build.budget *= 32;
        BuildResult result = build_govern(&build, (BuildSetup){ .tool = TOOL_MAKE });
        CU_ASSERT_EQUAL(result.n_freezes, 0);
        CU_ASSERT(result.usec <= build_fixed(&build, build.parallelism).usec + TICK_USEC);
    }
}
