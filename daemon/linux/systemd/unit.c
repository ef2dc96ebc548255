#include "linux/systemd/unit.h"

#include "base/strv.h"
#include "linux/cgroup/cgroup.h"

UnitState unit_state_parse(const char *active_state)
{
    static char *const down[] = { "inactive", "failed", "activating", "maintenance", NULL };
    if (strv_contains(down, active_state))
        return UNIT_DOWN;
    return streq(active_state, "deactivating") ? UNIT_STOPPING : UNIT_UP;
}

const char *unit_interface(const char *unit)
{
    if (unit_is_service(unit))
        return SYSTEMD_NAME ".Service";
    if (unit_has_type(unit, ".scope"))
        return SYSTEMD_NAME ".Scope";
    return unit_has_type(unit, ".slice") ? SYSTEMD_NAME ".Slice" : NULL;
}

bool unit_holds_processes(const char *unit)
{
    if (unit_has_type(unit, ".scope"))
        return !streq(unit, "init.scope") && !startswith(unit, "memgov-");
    return unit_is_service(unit);
}

bool cgroup_allows_leaving(const char *path)
{
    char unit[UNIT_NAME_SIZE];
    size_t length = unit_from_cgroup(path, unit);
    bool is_scope = path[length] == '\0' && unit_has_type(unit, ".scope");
    return (is_scope || streq(path, "/")) && cgroup_ceiling(path) == UNLIMITED;
}

void unit_of_self(char ret[static UNIT_NAME_SIZE])
{
    CgroupPath path;
    unit_from_cgroup(proc_cgroup_read(0, "", path.text, sizeof(path.text)) < 0 ? "" : path.text, ret);
}

static int unit_request_new(sd_bus *connection, sd_bus_message **ret, const char *unit, const char *method)
{
    _cleanup_free_ char *object = NULL;
    int r = sd_bus_path_encode(UNIT_PATH_PREFIX, unit, &object);
    return r < 0 ? r
                 : sd_bus_message_new_method_call(connection, ret, SYSTEMD_NAME, object, PROPERTIES_INTERFACE,
                                                  method);
}

int unit_request_property_of(sd_bus *connection, sd_bus_message **ret, const char *unit,
                             const char *interface, const char *property)
{
    int r = unit_request_new(connection, ret, unit, "Get");
    return r < 0 ? r : sd_bus_message_append(*ret, "ss", interface, property);
}

int unit_request_property(sd_bus *connection, sd_bus_message **ret, const char *unit, const char *property)
{
    return unit_request_property_of(connection, ret, unit, unit_interface(unit), property);
}

int unit_request_properties(sd_bus *connection, sd_bus_message **ret, const char *unit, const char *interface)
{
    int r = unit_request_new(connection, ret, unit, "GetAll");
    return r < 0 ? r : sd_bus_message_append(*ret, "s", interface);
}

int units_request_by_patterns(sd_bus *connection, sd_bus_message **ret, char **patterns)
{
    int r = manager_request_new(connection, ret, "ListUnitsByPatterns", "as", 0);
    return r < 0 ? r : sd_bus_message_append_strv(*ret, patterns);
}

int units_request_by_names(sd_bus *connection, sd_bus_message **ret, char **patterns)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = manager_request_new(connection, ret, "ListUnitsByNames", "");

    /* The name of a template would fail the whole call. */
    STRV_FOREACH(pattern, patterns)
        if (r >= 0 && !strpbrk(*pattern, "*?[") && !strstr(*pattern, "@."))
            r = strv_add(&names, *pattern);
    return r < 0 ? r : sd_bus_message_append_strv(*ret, names);
}

int units_reply_visit(sd_bus_message *reply, UnitVisit visit, void *userdata)
{
    const char *unit, *state;
    int r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r >= 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", &unit, NULL, NULL, &state, NULL, NULL,
                                              NULL, NULL, NULL, NULL)) > 0)
        if (unit_holds_processes(unit))
            visit(unit, unit_state_parse(state), userdata);
    return MIN(r, 0);
}
