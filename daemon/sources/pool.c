#include "sources/pool.h"

#include "base/strv.h"
#include "engine/state-file.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/systemd/unit.h"
#include "linux/timer.h"
#include "sources/tree/tree.h"

#define RETRY_USEC SECONDS(5)
#define EXEC_WAIT_USEC SECONDS(5)

typedef struct PoolSource {
    Tree tree;
    BusUser bus_user;
    BusCall call;
    sd_event_source *retry;

    pid_t leader; /* the main process that is governed, or 0 */
} PoolSource;

typedef struct Service {
    const char *id, *state, *cgroup, *kill_mode;
    uint32_t main_pid;
    int delegated;
} Service;

static void pool_leave(PoolSource *pool, const char *why, bool service_ends)
{
    Workload *workload = pool->tree.workload;
    if (pool->leader == 0)
        return;

    pool->leader = 0;
    pool->tree.unit_stopping = service_ends;
    tree_detach(&pool->tree);
    mark_remove(workload->policy->name);
    workload_clear(workload, REASON_NO_ENFORCEMENT, NULL);
    workload_report(workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = why }, NULL);
}

static int pool_cgroup_build(const PoolSource *pool, const Service *service, CgroupPath *ret_top,
                             Text *why_not)
{
    const Policy *policy = pool->tree.workload->policy;
    const char *missing = cgroup_prepare();
    if (missing) {
        text_add(why_not, missing);
        return -EOPNOTSUPP;
    }

    /* If processes survived a stop in its child cgroups, the service could not start again. */
    bool kills_all = streq(service->kill_mode, "mixed") || streq(service->kill_mode, "control-group");
    if (!service->delegated || !kills_all || !cgroup_has_memory(service->cgroup, "cgroup.controllers")) {
        text_addf(
            why_not,
            "put '[Service]' and 'Delegate=yes'%s in /etc/systemd/system/%s.d/memgov.conf, and restart it",
            kills_all ? "" : " and 'KillMode=mixed'", policy->match.pool);
        return -EOPNOTSUPP;
    }
    if (subtree_base_is_taken(service->cgroup)) {
        text_addf(why_not, "%s makes cgroups of its own", policy->match.pool);
        return -EBUSY;
    }

    *ret_top = cgroup_child(service->cgroup, SUBTREE_NAME);
    int r = mark_write(policy->name, ret_top->text);
    if (r < 0)
        workload_warn_ratelimited(
            pool->tree.workload, REASON_FAILED, r,
            "after a crash, limits will stay until the daemon is back: cannot write to " RUNTIME_DIRECTORY);

    r = subtree_build(ret_top->text);
    if (r < 0)
        text_addf(why_not, "cannot make cgroups in %s: %s", service->cgroup, strerror(-r));
    return r;
}

static int pool_enter(PoolSource *pool, const Service *service)
{
    Workload *workload = pool->tree.workload;
    Text why_not = TEXT_FIXED(2 * PATH_MAX);
    CgroupPath top;

    bool placed =
        !governor_observes(&workload->governor) && pool_cgroup_build(pool, service, &top, &why_not) >= 0;
    int r = tree_attach(&pool->tree, (pid_t)service->main_pid, placed ? &backend_cgroup : &backend_proc,
                        top.text);
    if (r < 0)
        return r;

    pool->leader = (pid_t)service->main_pid;
    workload->governor.sample.budget = workload_budget(workload);
    Worker *leader = &pool->tree.leader->member.worker;
    Decision start = { ACTION_START, REASON_ADOPTED, leader,
                       leader->pid,  leader->name,   .detail = workload->policy->match.pool };
    workload_report(workload, &start, NULL);
    if (why_not.length > 0)
        workload_raise_unenforced(workload, why_not.data);
    return 0;
}

/* Until its exec, systemd's child may yet join the service's cgroup, which fails once that has children. */
static bool leader_is_starting(pid_t pid)
{
    ProcStat stat;
    return proc_stat_read(pid, &stat) == 0 && stat.forked &&
           (stat.comm[0] == '(' || streq(stat.comm, "systemd")) &&
           proc_age_usec(stat.start_ticks) < EXEC_WAIT_USEC;
}

static void pool_follow(PoolSource *pool, const Service *service)
{
    Workload *workload = pool->tree.workload;
    bool runs =
        service->main_pid > 0 && service->cgroup[0] == '/' && unit_state_parse(service->state) == UNIT_UP;
    if (!runs || pool->leader != (pid_t)service->main_pid)
        pool_leave(pool, runs ? "the service has a new main process" : "the service stopped", !runs);
    if (!runs)
        return;

    workload->ceiling = cgroup_ceiling(service->cgroup);
    if (pool->leader > 0) {
        workload_wake(workload);
    } else if (leader_is_starting((pid_t)service->main_pid)) {
        timer_arm(pool->retry, now_usec() + MSEC(20));
    } else {
        int r = pool_enter(pool, service);
        if (r < 0 && r != -ESRCH)
            workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot govern %s",
                                      workload->policy->match.pool);
        if (r < 0)
            timer_arm(pool->retry, now_usec() + RETRY_USEC);
    }
}

static int request_properties(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const PoolSource *pool = CONTAINER_OF(call, PoolSource, call);
    return unit_request_properties(connection, ret, pool->tree.workload->policy->match.pool, "");
}

static void on_properties(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    PoolSource *pool = CONTAINER_OF(call, PoolSource, call);
    Workload *workload = pool->tree.workload;
    Service service = { .id = "", .state = "", .cgroup = "", .kill_mode = "" };
    const BusProperty properties[] = {
        { "Id", 's', &service.id },
        { "ActiveState", 's', &service.state },
        { "ControlGroup", 's', &service.cgroup },
        { "KillMode", 's', &service.kill_mode },
        { "MainPID", 'u', &service.main_pid },
        { "Delegate", 'b', &service.delegated },
    };

    char **names = NULL;
    if (error || bus_properties_read(reply, properties, ELEMENTSOF(properties)) < 0 ||
        strv_add(&names, service.id) < 0) {
        timer_arm(pool->retry, now_usec() + RETRY_USEC / 5);
        return;
    }
    strv_free(workload->named_units);
    workload->named_units = names;
    pool_follow(pool, &service);
}

/* systemd's messages arrive in order, so a reply that is still to come is newer than any signal so far. */
static void pool_query(PoolSource *pool)
{
    Bus *bus = &pool->tree.workload->engine->bus;
    if (bus_is_connected(bus) && !bus_call_is_open(&pool->call))
        bus_call(bus, &pool->call, request_properties, on_properties);
}

static int on_retry(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    pool_query(userdata);
    return 0;
}

/* Asking about a unit that is not loaded makes systemd load and drop it, so ask only after a real change. */
static void on_unit_changed(BusUser *user, const UnitChange *change)
{
    PoolSource *pool = CONTAINER_OF(user, PoolSource, bus_user);
    if (!change->state || !strv_contains(pool->tree.workload->named_units, change->unit))
        return;

    if (unit_state_parse(change->state) == UNIT_UP)
        pool_query(pool);
    else
        pool_leave(pool, "the service stopped", true);
}

static void on_outdated(BusUser *user)
{
    pool_query(CONTAINER_OF(user, PoolSource, bus_user));
}

static void pool_free(Workload *workload)
{
    PoolSource *pool = CONTAINER_OF(tree_of(workload), PoolSource, tree);
    unsigned n_owed = workload->governor.resize.n_owed;
    Text why = TEXT_FIXED(128);
    text_add(&why, "its limits are lifted");
    if (n_owed > 0)
        text_addf(&why, ", but the pool stays %u worker%s short until the server is reloaded", n_owed,
                  n_owed == 1 ? "" : "s");
    pool_leave(pool, why.data, false);

    if (pool->bus_user.connected)
        bus_leave(&workload->engine->bus, &pool->bus_user);
    bus_call_cancel(&pool->call);
    sd_event_source_disable_unref(pool->retry);
    workload->named_units = strv_free(workload->named_units);
    free(pool);
}

static bool pool_owns_cgroup(const Workload *workload, const char *path)
{
    return strstr(path, workload->policy->match.pool);
}

static const Source pool_source = {
    TREE_SOURCE_COMMON,
    .observe = tree_observe,
    .proc_event = tree_on_proc_event,
    .owns_cgroup = pool_owns_cgroup,
    .member_free = branch_free,
    .free = pool_free,
};

int pool_attach(Workload *workload)
{
    PoolSource *pool = calloc(1, sizeof(PoolSource));
    if (!pool)
        return -ENOMEM;
    tree_init(&pool->tree, workload, &pool_source);

    int r = timer_new(workload->engine->event, on_retry, pool, &pool->retry);
    if (r < 0)
        return r;

    pool->bus_user =
        (BusUser){ .connected = on_outdated, .reloaded = on_outdated, .unit_changed = on_unit_changed };
    bus_join(&workload->engine->bus, &pool->bus_user);
    return 0;
}
