/* Finds the container that a service only wraps, so that the two are weighed together. */
#include "linux/containers/wrapper.h"
#include "linux/file.h"
#include "sources/units/fleet.h"

#define LOOK_MIN_USEC SECONDS(1)
#define LOOK_MAX_USEC MINUTES(10)
/* Until then, the client may be waiting for its engine. */
#define PATIENCE_USEC SECONDS(30)
/* Starting a client changes a service's weight by more than this. */
#define CLIENT_WEIGHT_MIN MIB(1)

typedef struct Look {
    ThreadTask task;
    pid_t client;
    CgroupPath unit_cgroup;
    bool is_wrapper;
    Wrapped wrapped;
} Look;

static void look_work(ThreadTask *task)
{
    Look *look = CONTAINER_OF(task, Look, task);
    look->is_wrapper = wrapped_find(look->client, look->unit_cgroup.text, &look->wrapped);
}

void unit_unwrap(UnitMember *unit)
{
    UnitContainer *container = unit->container;
    if (container->slice)
        TAKE_PTR(container->slice)->n_units--;
    cgroup_stat_close(&container->group);
    unit->member.group = &unit->group;
    container->limit = UNLIMITED;
    unit->look_usec = 0;
}

static int unit_wrap(UnitMember *unit, const char *name, const char *id, const char *cgroup)
{
    Worker *worker = &unit->member.worker;
    ContainerState state = { 0 };
    string_copy(state.name, sizeof(state.name), name);
    string_copy(state.id, sizeof(state.id), id);
    int r = unit_set_container(unit, NULL, &state);
    if (r < 0)
        return r;

    UnitContainer *container = unit->container;
    r = cgroup_stat_open(&container->group, cgroup);
    if (r >= 0 && !cgroup_is_within(cgroup, unit->group.path))
        r = slice_join(fleet_of(unit->member.workload), cgroup, &container->slice);
    if (r < 0) {
        unit_unwrap(unit);
        return r;
    }

    /* What the container held before it was found is not growth. */
    worker->trend = (Trend){ 0 };
    worker->sample.n_processes = 0;
    unit->member.group = &container->group;
    unit->n_oom_kills = unit_oom_kills(unit);
    unit->stat_usec = 0;
    return 0;
}

static int unit_wrap_by_name(UnitMember *unit, const ContainerClient *client)
{
    Fleet *fleet = fleet_of(unit->member.workload);
    int r = client->name[0] ? fleet_follow_engine(fleet, ENGINE_DOCKER) : -ENOENT;
    if (r < 0)
        return r;

    LIST_FOREACH(container, fleet->workload->engine->containers.running)
        if (container->engine->kind == ENGINE_DOCKER && container->cgroup[0] &&
            container_client_names(client, &container->state))
            return unit_wrap(unit, container->state.name, container->state.id, container->cgroup);
    return -ENOENT;
}

static void look_done(ThreadTask *task)
{
    _cleanup_free_ Look *look = CONTAINER_OF(task, Look, task);
    const Wrapped *wrapped = &look->wrapped;
    Member *member = task->owner;
    if (!member)
        return;

    UnitMember *unit = unit_of(&member->worker);
    Fleet *fleet = fleet_of(member->workload);
    uint64_t now = now_usec(), age_usec = less_by(now, member->worker.born_usec);
    unit->looking = unit->lost_container = false;
    if (!look->is_wrapper || wrapped->shares_cgroup)
        return;

    int r = -ENOENT;
    if (wrapped->cgroup.text[0])
        r = unit_wrap(unit, wrapped->client.name, wrapped->id, wrapped->cgroup.text);
    else if (wrapped->is_docker)
        r = unit_wrap_by_name(unit, &wrapped->client);

    bool is_late = age_usec >= PATIENCE_USEC && containers_settled(&member->workload->engine->containers);
    unit->lost_container = r < 0 && (is_late || (wrapped->is_docker && !wrapped->client.name[0]));
    unit->look_usec = r < 0 ? now + (is_late ? 5 : 1) * LOOK_MIN_USEC : 0;
    if (r == 0) {
        fleet->wants_measure_all = true;
        fleet_wake(fleet);
    }
}

/* Most services never run a container, so the older one is, the less often it is looked at. */
void unit_look_for_container(UnitMember *unit, uint64_t now_usec)
{
    Member *member = &unit->member;
    if (!unit->has_main || !member->worker.unit || member->group != &unit->group || unit->stopping ||
        unit->looking || now_usec < unit->look_usec)
        return;

    uint64_t age_usec = less_by(now_usec, member->worker.born_usec), weight = member->worker.sample.weight;
    if (age_usec >= PATIENCE_USEC && age_usec < LOOK_MAX_USEC && unit->bare_weight > 0 &&
        distance(weight, unit->bare_weight) < CLIENT_WEIGHT_MIN)
        return;

    unit->look_usec = now_usec + CLAMP(age_usec, LOOK_MIN_USEC, LOOK_MAX_USEC);
    pid_t client = wrapper_client_find(member->worker.pid);
    unit->bare_weight = client > 0 ? 0 : weight;
    Look *look = client > 0 ? malloc(sizeof(Look)) : NULL;
    if (!look) {
        unit->lost_container = false;
        return;
    }

    *look = (Look){ .task = { look_work, look_done, member }, .client = client };
    string_copy(look->unit_cgroup.text, sizeof(look->unit_cgroup.text), unit->group.path);
    unit->looking = thread_pool_submit(member->workload->engine->threads, &look->task) >= 0;
    if (!unit->looking)
        free(look);
}

void wrappers_audit(Fleet *fleet)
{
    Workload *workload = fleet->workload;
    const Worker *lost = NULL;
    WORKER_FOREACH(worker, &workload->governor)
        if (unit_of(worker)->lost_container && !unit_of(worker)->stopping && !worker->sample.gone)
            lost = worker;

    Problem problem = { REASON_NO_EFFECT, "match.units",
                        .fix = "give the container a --name, and see that its engine answers" };
    if (lost)
        workload_raise(workload, &problem,
                       "%s is weighed without the container that it runs, which cannot be found", lost->unit);
    else
        workload_clear(workload, problem.reason, problem.key);
}
