#include "linux/systemd/unit.h"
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
