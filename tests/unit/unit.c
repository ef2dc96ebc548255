#include "linux/systemd/unit.h"
#include "linux/systemd/start-limit.h"
#include "sources/match.h"
#include "unit/test.h"

TEST(a_cgroup_is_in_the_first_unit_below_its_slices)
{
    static const struct {
        const char *path, *unit, *rest;
    } cases[] = {
        { "/system.slice/system-a.slice/a@1.service", "a@1.service", "" },
        { "/system.slice/shop.service/memgov/worker-1", "shop.service", "/memgov/worker-1" },
        { "/user.slice/user@7.service/app.slice/b.scope", "user@7.service", "/app.slice/b.scope" },
        { "/system.slice/_cpu.service", "cpu.service", "" },
        { "/docker/a.service", "", "/docker/a.service" },
        { "/system.slice", "", "/system.slice" },
        { "/", "", "/" },
        { "", "", "" },
    };
    ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
        char unit[UNIT_NAME_SIZE];
        size_t length = unit_from_cgroup(row->path, unit);
        CU_ASSERT_STRING_EQUAL(unit, row->unit);
        CU_ASSERT_STRING_EQUAL(row->path + length, row->rest);
    }
}

TEST(a_backslash_in_a_glob_on_units_is_an_ordinary_character)
{
    Policy policy = { .match.units = (char *[]){ "web.service", "proxy@core\\x2d*", NULL } };
    CU_ASSERT_TRUE(match_takes_unit(&policy, "proxy@core\\x2d1.service"));
    CU_ASSERT_FALSE(match_takes_unit(&policy, "proxy@corex2d1.service"));
}

TEST(only_services_and_scopes_are_workers)
{
    CU_ASSERT_TRUE(unit_holds_processes("a.b.service") && unit_holds_processes("session-1.scope"));
    CU_ASSERT_FALSE(unit_holds_processes("a.service.slice") || unit_holds_processes("a.socket"));
    CU_ASSERT_FALSE(unit_holds_processes("init.scope") || unit_holds_processes("memgov-run-7-1f.scope"));
}

TEST(a_unit_is_up_unless_its_state_is_known_to_be_otherwise)
{
    CU_ASSERT_EQUAL(unit_state_parse("refreshing"), UNIT_UP);
    CU_ASSERT_EQUAL(unit_state_parse("a-later-state"), UNIT_UP);
    CU_ASSERT_EQUAL(unit_state_parse("deactivating"), UNIT_STOPPING);
    CU_ASSERT_EQUAL(unit_state_parse("activating"), UNIT_DOWN);
    CU_ASSERT_EQUAL(unit_state_parse("failed"), UNIT_DOWN);
}

TEST(a_start_is_spare_only_if_another_is_left_after_it)
{
    _cleanup_(start_limit_done) StartLimit limit = START_LIMIT_DEFAULT;
    for (unsigned i = 1; i <= 3; i++)
        start_limit_count(&limit, SECONDS(i));
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), 0);
    start_limit_count(&limit, SECONDS(4));
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), SECONDS(11));
    start_limit_count(&limit, SECONDS(5));
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), SECONDS(12));
    start_limit_count(&limit, SECONDS(13));
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), SECONDS(13));

    limit.interval_usec = NEVER;
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), NEVER);
    limit.interval_usec = 0;
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), 0);
}

TEST(starts_that_were_not_seen_may_have_used_up_the_limit)
{
    StartLimit limit = START_LIMIT_DEFAULT;
    limit.uncounted_usec = SECONDS(7);
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), SECONDS(17));
    limit.burst = 1;
    CU_ASSERT_EQUAL(start_limit_spare_usec(&limit), NEVER);
}
