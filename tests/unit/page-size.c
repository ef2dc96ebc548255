#include "core/governor.h"
#include "unit/test.h"

/* One worker, whose weight starts at `from` and is `to` a second later. */
static Worker worker_after(uint64_t page_size, uint64_t high, uint64_t from, uint64_t to)
{
    Policy policy = policy_defaults;
    policy.workers.high = high;
    Governor governor;
    Worker worker = { .pid = 10, .born_usec = 1 };
    governor_init(&governor, &policy);
    governor.page_size = page_size;
    governor_add_worker(&governor, &worker);

    for (uint64_t second = 1; second <= 2; second++) {
        uint64_t usec = SECONDS(second), bytes = second == 1 ? from : to;
        governor.sample = (Sample){
            .now_usec = usec, .budget = GIB(8), .used = bytes, .poll_usec = SECONDS(1), .enforced = true
        };
        worker.sample = (WorkerSample){ .usec = usec, .weight = bytes, .resident = bytes, .charged = bytes };
        governor_step(&governor);
    }
    governor_done(&governor);
    return worker;
}

TEST(one_batch_of_pages_is_not_growth)
{
    for (uint64_t page_size = KIB(4); page_size <= KIB(64); page_size *= 4) {
        uint64_t from = MIB(100), batch = 64 * page_size;
        CU_ASSERT_EQUAL(worker_after(page_size, UNLIMITED, from, from + batch).trend.grew_usec, SECONDS(1));
        CU_ASSERT_EQUAL(worker_after(page_size, UNLIMITED, from, from + 2 * batch).trend.grew_usec,
                        SECONDS(2));
    }
}

TEST(memory_high_is_four_batches_away_at_least)
{
    for (uint64_t page_size = KIB(4); page_size <= KIB(64); page_size *= 4) {
        uint64_t weight = MIB(500) - page_size;
        CU_ASSERT_EQUAL(worker_after(page_size, MIB(500), weight, weight).want.high,
                        weight + 256 * page_size);
    }
}
