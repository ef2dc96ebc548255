#include "sources/pool/pool.h"

#include "base/strv.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/systemd/unit.h"
#include "linux/timer.h"
#include "sources/pool/leader.h"
#include "sources/pool/pool-mark.h"

#define RETRY_USEC SECONDS(5)
#define SOON_USEC MSEC(20)

typedef struct PoolSource {
    Tree tree;
    BusUser bus_user;
    BusCall call;
    sd_event_source *retry;

    pid_t leader;        /* the process that is governed as the main one, or 0 */
    bool leader_ended;   /* and systemd has been asked what follows */
    pid_t dead_main_pid; /* a MainPID= that was dead at the last reply, or 0 */
    unsigned n_retries;  /* in a row; each waits a little longer */
    char *top;           /* the cgroup that memgov made in the service's, while it may exist; or NULL */
    PoolMark mark;       /* as it was last stored */
} PoolSource;

typedef struct Service {
    const char *id, *state, *cgroup, *kill_mode, *type;
    const char *subgroup; /* DelegateSubgroup=, or "" */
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
    pool_mark_leave(&pool->mark, workload->policy->match.pool, workload, service_ends);
    workload_clear(workload, REASON_NO_ENFORCEMENT, NULL);
    workload_report(workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = why }, NULL);
}

/*
 * systemd usually removes the cgroups of a service that has ended. With RestartMode=direct it keeps them, and
 * could not start the next process in a cgroup whose children have controllers.
 */
static void pool_clear_cgroups(PoolSource *pool)
{
    if (pool->top)
        subtree_dismantle(pool->top);
    free(TAKE_PTR(pool->top));
}

static int pool_cgroup_build(PoolSource *pool, const Service *service, CgroupPath *ret_top, Text *why_not)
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
    if (subtree_base_is_taken(service->cgroup, service->subgroup)) {
        text_addf(why_not, "%s makes cgroups of its own", policy->match.pool);
        return -EBUSY;
    }

    *ret_top = cgroup_child(service->cgroup, SUBTREE_NAME);
    int r = mark_write(policy->name, ret_top->text);
    if (r < 0)
        workload_warn_ratelimited(
            pool->tree.workload, REASON_FAILED, r,
            "after a crash, limits will stay until the daemon is back: cannot write to " RUNTIME_DIRECTORY);

    free(pool->top);
    pool->top = strdup(ret_top->text);
    r = pool->top ? subtree_build(pool->top) : -ENOMEM;
    if (r >= 0 && service->subgroup[0])
        r = subtree_take_subgroup(pool->top, service->subgroup);
    if (r < 0)
        text_addf(why_not, "cannot make cgroups in %s: %s", service->cgroup, strerror(-r));
    return r;
}

static int pool_enter(PoolSource *pool, const Service *service, pid_t pid)
{
    Workload *workload = pool->tree.workload;
    Text why_not = TEXT_FIXED(2 * PATH_MAX);
    CgroupPath top;

    bool placed =
        !governor_observes(&workload->governor) && pool_cgroup_build(pool, service, &top, &why_not) >= 0;
    int r = tree_attach(&pool->tree, pid, placed ? &backend_cgroup : &backend_proc, top.text);
    if (r < 0)
        return r;

    pool->leader = pid;
    pool->leader_ended = false;
    pool_mark_recall(&pool->mark, workload->policy->match.pool, &pool->tree);
    workload->governor.sample.budget = workload_budget(workload);
    Worker *leader = &pool->tree.leader->member.worker;
    Decision start = { ACTION_START, REASON_ADOPTED, leader,
                       leader->pid,  leader->name,   .detail = workload->policy->match.pool };
    workload_report(workload, &start, NULL);
    if (why_not.length > 0)
        workload_raise_unenforced(workload, why_not.data);
    return 0;
}

/* Returns 0 if the service has no process, and -EAGAIN if systemd must be asked again. */
static pid_t pool_choose_leader(PoolSource *pool, const Service *service)
{
    ProcStat stat;
    pid_t pid = (pid_t)service->main_pid;
    if (pid > 0 && pid == pool->leader && pool->tree.leader->top)
        return pid;

    int r = pid > 0 ? proc_stat_read(pid, &stat) : -ESRCH;
    if (r < 0 && r != -ESRCH)
        return r;
    if (r == 0 && !stat.dead)
        return leader_is_starting(pid, &stat, service->type) ? -EAGAIN : pid;

    /* systemd reaps before it answers. If it names a dead process twice, that was not its child. */
    bool is_news = pid > 0 && pid != pool->dead_main_pid;
    pool->dead_main_pid = pid;
    if (is_news)
        return -EAGAIN;
    return pool->leader > 0 && pool->tree.leader->top ? pool->leader : leader_find(service->cgroup);
}

static void pool_follow(PoolSource *pool, const Service *service)
{
    Workload *workload = pool->tree.workload;
    bool is_up = service->cgroup[0] == '/' && unit_state_parse(service->state) == UNIT_UP;
    pid_t leader = is_up ? pool_choose_leader(pool, service) : 0;
    if (leader >= 0 && leader != pool->leader)
        pool_leave(pool, leader > 0 ? "the service has a new main process" : "the service stopped",
                   leader == 0);
    if (leader == 0)
        return;

    workload->ceiling = cgroup_ceiling(service->cgroup);
    int r = leader < 0 || pool->leader > 0 ? MIN(leader, 0) : pool_enter(pool, service, leader);
    bool is_changing = r == -EAGAIN || r == -ESRCH;
    if (r < 0 && !is_changing)
        workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot govern %s",
                                  workload->policy->match.pool);
    if (r < 0)
        timer_arm(pool->retry,
                  now_usec() + (is_changing ? SOON_USEC + pool->n_retries * MSEC(5) : RETRY_USEC));
    else
        workload_wake(workload);
    pool->n_retries = is_changing ? MIN(pool->n_retries + 1, 200u) : 0;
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
    Service service = { .id = "", .state = "", .cgroup = "", .kill_mode = "", .type = "", .subgroup = "" };
    const BusProperty properties[] = {
        { "Id", 's', &service.id },
        { "ActiveState", 's', &service.state },
        { "ControlGroup", 's', &service.cgroup },
        { "KillMode", 's', &service.kill_mode },
        { "MainPID", 'u', &service.main_pid },
        { "Delegate", 'b', &service.delegated },
        { "DelegateSubgroup", 's', &service.subgroup },
        { "Type", 's', &service.type },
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

    UnitState state = unit_state_parse(change->state);
    if (state == UNIT_UP)
        pool_query(pool);
    else
        pool_leave(pool, "the service stopped", true);
    if (state == UNIT_DOWN)
        pool_clear_cgroups(pool);
}

static void on_outdated(BusUser *user)
{
    pool_query(CONTAINER_OF(user, PoolSource, bus_user));
}

static void pool_applied(Workload *workload)
{
    PoolSource *pool = CONTAINER_OF(tree_of(workload), PoolSource, tree);
    if (pool->leader == 0)
        return;

    pool_mark_update(&pool->mark, workload->policy->match.pool, workload);

    /* systemd sends no signal when it takes a new main process from PIDFile=, nor if it knows of none. */
    if (!pool->tree.leader->top && !pool->leader_ended) {
        pool->leader_ended = true;
        timer_arm(pool->retry, now_usec() + SOON_USEC);
    }
}

static void pool_free(Workload *workload)
{
    PoolSource *pool = CONTAINER_OF(tree_of(workload), PoolSource, tree);
    Text why = TEXT_FIXED(128);
    text_add(&why, "its limits are lifted");
    pool_regrow(&pool->tree, &why);
    pool_leave(pool, why.data, false);

    if (pool->bus_user.connected)
        bus_leave(&workload->engine->bus, &pool->bus_user);
    bus_call_cancel(&pool->call);
    sd_event_source_disable_unref(pool->retry);
    workload->named_units = strv_free(workload->named_units);
    free(pool->top);
    free(pool);
}

static bool pool_owns_cgroup(const Workload *workload, const char *path)
{
    const PoolSource *pool = CONTAINER_OF(tree_of(workload), PoolSource, tree);
    if (pool->top)
        return streq(path, pool->top);
    return subtree_owns_base(path) && streq(basename(subtree_base(path).text), workload->policy->match.pool);
}

static const Source pool_source = {
    TREE_SOURCE_COMMON,      .observe = tree_observe,         .proc_event = tree_on_proc_event,
    .applied = pool_applied, .owns_cgroup = pool_owns_cgroup, .member_free = branch_free,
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
