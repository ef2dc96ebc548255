/* Replays the weights of real services, as tests/bench/services/drive.py recorded them. */
#include <stdio.h>

#include "core/governor.h"
#include "linux/file.h"
#include "unit/test.h"

#define SAMPLE_USEC SECONDS(10)

/* Returns the time of the verdict, or NEVER. */
static uint64_t trace_replay(const char *name)
{
    char text[128];
    snprintf(text, sizeof(text), "tests/sim/traces/%s.trace", name);
    _cleanup_fclose_ FILE *file = fopen(text, "re");
    CU_ASSERT_FATAL(file != NULL);

    Governor governor;
    Worker worker = { 0 };
    governor_init(&governor, &policy_defaults);
    governor.sample = (Sample){ .budget = UNLIMITED, .poll_usec = SAMPLE_USEC };
    CU_ASSERT_FATAL(governor_add_worker(&governor, &worker) == 0);

    uint64_t verdict_usec = NEVER;
    while (fscanf(file, "%20s", text) == 1) {
        uint64_t kib = 0;
        CU_ASSERT_FATAL(count_parse(text, &kib) == 0);
        governor.sample.now_usec += SAMPLE_USEC;
        worker.sample = (WorkerSample){ .usec = governor.sample.now_usec, .weight = KIB(kib) };
        governor_step(&governor);
        if (worker.leak.logged)
            verdict_usec = MIN(verdict_usec, governor.sample.now_usec);
    }
    CU_ASSERT(governor.sample.now_usec >= MINUTES(15));
    governor_done(&governor);
    return verdict_usec;
}

TEST(sound_services_are_not_called_leaks)
{
    CU_ASSERT_EQUAL(trace_replay("go-sound"), NEVER);
    CU_ASSERT_EQUAL(trace_replay("jvm-sound"), NEVER);
    CU_ASSERT_EQUAL(trace_replay("node-sound"), NEVER);
}

TEST(leaking_services_are)
{
    CU_ASSERT_NOT_EQUAL(trace_replay("go-leak"), NEVER);
    CU_ASSERT_NOT_EQUAL(trace_replay("jvm-leak"), NEVER);
    CU_ASSERT_NOT_EQUAL(trace_replay("node-leak"), NEVER);
}

/* The JVM's slow leak is not found within its trace; docs/dev/leak-detection.md says why. */
TEST(slow_leaks_are_found_in_go_and_node)
{
    CU_ASSERT_NOT_EQUAL(trace_replay("go-slow-leak"), NEVER);
    CU_ASSERT_NOT_EQUAL(trace_replay("node-slow-leak"), NEVER);
}
