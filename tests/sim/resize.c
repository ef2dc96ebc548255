/* A server's pool under the real core. Its master takes a second to carry out an order. */
#include "core/governor.h"
#include "unit/test.h"

#define POOL_MAX 8
#define TICK_USEC MSEC(250)

typedef struct Server {
    Policy policy;
    Governor governor;
    Worker workers[POOL_MAX];
    unsigned size, ordered, smallest;
    uint64_t order_usec, delay_usec;
    bool deaf;
    unsigned n_decided[N_ACTIONS];
} Server;

static void server_init(Server *server, unsigned min, unsigned max)
{
    *server = (Server){ .policy = policy_defaults, .ordered = 6, .smallest = 6, .delay_usec = SECONDS(1) };
    server->policy.throttle.method = THROTTLE_SIGNAL;
    server->policy.throttle.min = min;
    server->policy.throttle.max = max;
    governor_init(&server->governor, &server->policy);
    server->governor.sample =
        (Sample){ .now_usec = SECONDS(9), .budget = MIB(1000), .poll_usec = SECONDS(1) };
}

static void master_obey(Server *server)
{
    while (server->size > server->ordered)
        governor_remove_worker(&server->governor, &server->workers[--server->size]);
    while (server->size < server->ordered) {
        server->workers[server->size] = (Worker){ 0 };
        CU_ASSERT_EQUAL(governor_add_worker(&server->governor, &server->workers[server->size++]), 0);
    }
    server->smallest = MIN(server->smallest, server->size);
}

/* Each worker weighs `mib[n]` while there are n. */
static void server_run(Server *server, uint64_t usec, const unsigned mib[POOL_MAX + 1])
{
    Governor *governor = &server->governor;
    Sample *sample = &governor->sample;
    for (uint64_t end = sample->now_usec + usec; sample->now_usec < end; sample->now_usec += TICK_USEC) {
        if (sample->now_usec >= server->order_usec + server->delay_usec)
            master_obey(server);

        uint64_t weight = MIB(mib[server->size]);
        WORKER_FOREACH(worker, governor)
            worker->sample = (WorkerSample){ .usec = sample->now_usec, .weight = weight, .resident = weight };
        sample->used = sample->weight = server->size * weight;
        governor_step(governor);

        ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
            server->n_decided[decision->action]++;
            if ((decision->action == ACTION_THROTTLE || decision->action == ACTION_UNTHROTTLE) &&
                !server->deaf) {
                server->ordered =
                    decision->action == ACTION_THROTTLE ? server->ordered - 1 : server->ordered + 1;
                server->order_usec = sample->now_usec;
            }
        }
    }
}

#define EACH(mib) ((const unsigned[]){ mib, mib, mib, mib, mib, mib, mib, mib, mib })

TEST(a_pool_shrinks_just_enough_and_grows_back)
{
    Server server;
    server_init(&server, 2, 0);
    server_run(&server, MINUTES(1), EACH(100));
    CU_ASSERT_EQUAL(server.size, 6);
    server_run(&server, MINUTES(30), EACH(200));
    CU_ASSERT(server.smallest == 4 && server.size == 4 && server.n_decided[ACTION_UNTHROTTLE] == 0);
    server_run(&server, MINUTES(1), EACH(50));
    CU_ASSERT(server.size == 6 && server.n_decided[ACTION_THROTTLE] == 2);
    governor_done(&server.governor);
}

TEST(a_pool_stays_between_min_and_max)
{
    Server server;
    server_init(&server, 3, 5);
    server_run(&server, MINUTES(5), EACH(400));
    CU_ASSERT(server.smallest == 3 && server.n_decided[ACTION_HOLD] == 1);
    server_run(&server, MINUTES(5), EACH(10));
    CU_ASSERT_EQUAL(server.size, 5);
    governor_done(&server.governor);
}

TEST(a_pool_that_tips_over_at_one_size_tries_ever_less_often)
{
    static const unsigned tipping[] = { 100, 100, 100, 100, 100, 100, 160, 160, 160 };
    Server server;
    server_init(&server, 1, 0);
    server_run(&server, HOURS(1), tipping);
    CU_ASSERT(server.smallest == 5 && server.n_decided[ACTION_UNTHROTTLE] >= 2);
    CU_ASSERT(server.n_decided[ACTION_UNTHROTTLE] <= 11);
    governor_done(&server.governor);
}

TEST(a_worker_that_drains_for_long_brings_no_second_order_and_is_given_back)
{
    Server server;
    server_init(&server, 5, 0);
    server_run(&server, SECONDS(2), EACH(100));
    server.delay_usec = MINUTES(3);
    server_run(&server, MINUTES(4), EACH(160));
    CU_ASSERT(server.size == 5 && server.n_decided[ACTION_THROTTLE] == 1);

    server.delay_usec = SECONDS(1);
    server_run(&server, MINUTES(1), EACH(10));
    CU_ASSERT_EQUAL(server.size, 6);
    governor_done(&server.governor);
}

TEST(a_deaf_master_is_reported_and_owed_nothing)
{
    Server server;
    server_init(&server, 1, 0);
    server.deaf = true;
    server_run(&server, SECONDS(20), EACH(160));
    server_run(&server, MINUTES(5), EACH(10));
    CU_ASSERT(server.n_decided[ACTION_THROTTLE] == 1 && server.n_decided[ACTION_WARN] == 1);
    CU_ASSERT_EQUAL(server.n_decided[ACTION_UNTHROTTLE], 0);
    governor_done(&server.governor);
}

TEST(a_pool_is_not_shown_as_throttled_once_the_method_is_gone)
{
    Server server;
    server_init(&server, 2, 0);
    server_run(&server, MINUTES(1), EACH(200));
    CU_ASSERT_EQUAL(server.governor.resize.n_owed, 2);

    server.policy.throttle.method = THROTTLE_NONE;
    server_run(&server, SECONDS(1), EACH(200));
    CU_ASSERT_EQUAL(server.governor.resize.n_owed, 0);
    governor_done(&server.governor);
}

TEST(a_worker_counts_as_missing_from_the_request_on)
{
    Server server;
    server_init(&server, 1, 0);
    CU_ASSERT_EQUAL(resize_missing(&server.governor), 0);

    server.deaf = true;
    server_run(&server, SECONDS(20), EACH(160));
    CU_ASSERT_EQUAL(server.governor.resize.n_owed, 0);
    CU_ASSERT_EQUAL(resize_missing(&server.governor), 1);
    governor_done(&server.governor);
}
