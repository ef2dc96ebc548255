#include "linux/systemd/unit.h"

#include "linux/cgroup/cgroup.h"

UnitState unit_state_parse(const char *active_state)
{
    if (streq(active_state, "active") || streq(active_state, "reloading") ||
        streq(active_state, "refreshing"))
        return UNIT_UP;
    return streq(active_state, "deactivating") ? UNIT_STOPPING : UNIT_DOWN;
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
    bool is_plain_scope = path[length] == '\0' && unit_has_type(unit, ".scope") && !cgroup_is_delegated(path);
    return (is_plain_scope || streq(path, "/")) && cgroup_ceiling(path) == UNLIMITED;
}

void unit_of_self(char ret[static UNIT_NAME_SIZE])
{
    CgroupPath path;
    unit_from_cgroup(proc_cgroup_read(0, "", path.text, sizeof(path.text)) < 0 ? "" : path.text, ret);
}

int unit_get(sd_bus *connection, sd_bus_slot **slot, const char *unit, const char *property,
             sd_bus_message_handler_t handler, void *userdata)
{
    _cleanup_free_ char *object = NULL;
    int r = sd_bus_path_encode(UNIT_PATH_PREFIX, unit, &object);
    if (r < 0)
        return r;
    return sd_bus_call_method_async(connection, slot, SYSTEMD_NAME, object, PROPERTIES_INTERFACE, "Get",
                                    handler, userdata, "ss", unit_interface(unit), property);
}

int units_request_new(sd_bus *connection, char **patterns, sd_bus_message **ret)
{
    int r = sd_bus_message_new_method_call(connection, ret, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                           "ListUnitsByPatterns");
    if (r >= 0)
        r = sd_bus_message_append(*ret, "as", 3, "active", "reloading", "refreshing");
    return r < 0 ? r : sd_bus_message_append_strv(*ret, patterns);
}

int units_reply_visit(sd_bus_message *reply, void (*visit)(const char *unit, void *userdata), void *userdata)
{
    if (sd_bus_message_is_method_error(reply, NULL))
        return -sd_bus_message_get_errno(reply);

    const char *unit;
    int r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r >= 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", &unit, NULL, NULL, NULL, NULL, NULL,
                                              NULL, NULL, NULL, NULL)) > 0)
        if (unit_holds_processes(unit))
            visit(unit, userdata);
    return MIN(r, 0);
}
