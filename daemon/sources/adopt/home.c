#include "sources/adopt/home.h"
#include "linux/cgroup/own-base.h"
#include "linux/init.h"

/* Returns the worker of a process that has no home yet, and whose cgroup it could leave; else NULL. */
static Branch *candidate_find(const Homes *homes, pid_t pid, CgroupPath *ret_cgroup)
{
    const Process *process = tree_find(homes->tree, pid);
    bool is_candidate = process && process == process->branch->top && !process->branch->home &&
                        proc_cgroup_read(pid, "", ret_cgroup->text, sizeof(ret_cgroup->text)) == 0 &&
                        (init_is_systemd() ? cgroup_allows_leaving(ret_cgroup->text)
                                           : own_base_may_take(pid, ret_cgroup->text));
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

static int request_properties(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const Homes *homes = CONTAINER_OF(call, Homes, call);
    return unit_request_properties(connection, ret, homes->scope, unit_interface(homes->scope));
}

static void on_properties(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Homes *homes = CONTAINER_OF(call, Homes, call);
    const char *scope_cgroup = "";
    int delegated = true;
    const BusProperty properties[] = { { "ControlGroup", 's', &scope_cgroup },
                                       { "Delegate", 'b', &delegated } };

    int r = error ? -sd_bus_error_get_errno(error)
                  : bus_properties_read(reply, properties, ELEMENTSOF(properties));

    /* EBADR: no unit can have that name. A cgroup that is only named like a scope is somebody else's. */
    if (r < 0 && r != -EBADR) {
        ask_failed(homes, r);
        return;
    }
    CgroupPath cgroup;
    Branch *branch = candidate_find(homes, homes->asked, &cgroup);
    if (branch && !delegated && streq(scope_cgroup, cgroup.text))
        home_set(branch, cgroup.text);
    homes_ask(homes);
}

void homes_ask(Homes *homes)
{
    while (!bus_call_is_open(&homes->call) && homes->waiting.n > 0) {
        CgroupPath cgroup;
        homes->asked = homes->waiting.items[--homes->waiting.n];
        Branch *branch = candidate_find(homes, homes->asked, &cgroup);
        if (!branch)
            continue;

        if (streq(cgroup.text, "/") || !init_is_systemd())
            home_set(branch, cgroup.text);
        else {
            unit_from_cgroup(cgroup.text, homes->scope);
            bus_call(&homes->tree->workload->engine->bus, &homes->call, request_properties, on_properties);
        }
    }
}

void homes_add(Homes *homes, pid_t pid)
{
    pids_add(&homes->waiting, pid);
    homes_ask(homes);
}

static void on_connected(BusUser *user)
{
    homes_ask(CONTAINER_OF(user, Homes, bus_user));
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
    bus_call_cancel(&homes->call);
    pids_done(&homes->waiting);
}
