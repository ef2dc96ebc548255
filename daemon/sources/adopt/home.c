#include "sources/adopt/home.h"

#include "linux/systemd/unit.h"

/* Returns the worker of a process that has no home yet, and whose cgroup it could leave; else NULL. */
static Branch *candidate_find(const Homes *homes, pid_t pid, CgroupPath *ret_cgroup)
{
    const Process *process = tree_find(homes->tree, pid);
    bool is_candidate = process && process == process->branch->top && !process->branch->home &&
                        proc_cgroup_read(pid, "", ret_cgroup->text, sizeof(ret_cgroup->text)) == 0 &&
                        cgroup_allows_leaving(ret_cgroup->text);
    return is_candidate ? process->branch : NULL;
}

static void home_set(Branch *branch, const char *cgroup)
{
    branch->home = strdup(cgroup);
    branch->tree->rescan = branch->tree->changed = true;
    workload_wake(branch->tree->workload);
}

static void ask_failed(Homes *homes, int error)
{
    workload_warn_ratelimited(homes->tree->workload, REASON_FAILED, error,
                              "process %d is watched in place until systemd says whether it may be moved",
                              homes->asked);

    /* It is asked about last, so that it does not hold up the others. */
    Pids *waiting = &homes->waiting;
    if (pids_add(waiting, homes->asked) == 0) {
        waiting->items[waiting->n - 1] = waiting->items[0];
        waiting->items[0] = homes->asked;
    }
}

static int on_properties(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error)
{
    Homes *homes = userdata;
    const char *scope_cgroup = "";
    int delegated = true;
    const BusProperty properties[] = { { "ControlGroup", 's', &scope_cgroup },
                                       { "Delegate", 'b', &delegated } };

    homes->call = sd_bus_slot_unref(homes->call);
    int r = sd_bus_message_is_method_error(reply, NULL)
                ? -sd_bus_message_get_errno(reply)
                : bus_properties_read(reply, properties, ELEMENTSOF(properties));

    /* EBADR: no unit can have that name. A cgroup that is only named like a scope is somebody else's. */
    if (r < 0 && r != -EBADR) {
        ask_failed(homes, r);
        return 0;
    }
    CgroupPath cgroup;
    Branch *branch = candidate_find(homes, homes->asked, &cgroup);
    if (branch && !delegated && streq(scope_cgroup, cgroup.text))
        home_set(branch, cgroup.text);
    homes_ask(homes);
    return 0;
}

static int scope_ask(Homes *homes, const char *cgroup)
{
    _cleanup_free_ char *object = NULL;
    sd_bus *connection = homes->tree->workload->engine->bus.connection;
    char unit[UNIT_NAME_SIZE];
    unit_from_cgroup(cgroup, unit);

    int r = connection ? sd_bus_path_encode(UNIT_PATH_PREFIX, unit, &object) : -ENOTCONN;
    if (r < 0)
        return r;
    return sd_bus_call_method_async(connection, &homes->call, SYSTEMD_NAME, object, PROPERTIES_INTERFACE,
                                    "GetAll", on_properties, homes, "s", unit_interface(unit));
}

void homes_ask(Homes *homes)
{
    while (!homes->call && homes->waiting.n > 0) {
        CgroupPath cgroup;
        homes->asked = homes->waiting.items[--homes->waiting.n];
        Branch *branch = candidate_find(homes, homes->asked, &cgroup);
        if (!branch)
            continue;

        int r = 0;
        if (streq(cgroup.text, "/"))
            home_set(branch, cgroup.text);
        else
            r = scope_ask(homes, cgroup.text);
        if (r < 0) {
            ask_failed(homes, r);
            return;
        }
    }
}

void homes_add(Homes *homes, pid_t pid)
{
    pids_add(&homes->waiting, pid);
    homes_ask(homes);
}

static void on_connected(BusUser *user, _unused_ sd_bus *connection)
{
    Homes *homes = CONTAINER_OF(user, Homes, bus_user);
    if (homes->call)
        pids_add(&homes->waiting, homes->asked);
    homes->call = sd_bus_slot_unref(homes->call);
    homes_ask(homes);
}

void homes_open(Homes *homes, Tree *tree)
{
    *homes = (Homes){ .tree = tree, .bus_user.connected = on_connected };
    bus_join(&tree->workload->engine->bus, &homes->bus_user);
}

void homes_close(Homes *homes)
{
    if (!homes->tree)
        return;

    bus_leave(&homes->tree->workload->engine->bus, &homes->bus_user);
    sd_bus_slot_unref(homes->call);
    pids_done(&homes->waiting);
}
