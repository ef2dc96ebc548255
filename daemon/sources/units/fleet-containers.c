/*
 * Makes workers of the containers that `match.containers` names. Restarting a container behind the back of a
 * service that wraps it would bring that service down, so such a container is governed as the service.
 */
#include "base/strv.h"
#include "linux/containers/wrapper.h"
#include "linux/file.h"
#include "sources/match.h"
#include "sources/units/fleet.h"

#define RETRY_USEC MSEC(500)
/* How long a container may take to stop, and its service to start. */
#define STOP_WAIT_USEC MINUTES(2)
#define START_WAIT_USEC SECONDS(30)

typedef enum ClaimState {
    CLAIM_NEW,
    CLAIM_SEARCHING, /* for a service that wraps it */
    CLAIM_ASKING,    /* for that service's main process */
    CLAIM_UNWRAPPED, /* it has yet to become a worker */
    CLAIM_WORKER,
    CLAIM_WRAPPED,
} ClaimState;

/* One run of a container that the fleet takes. */
struct Claim {
    Claim *next, *prev;
    Fleet *fleet;
    uint64_t key;
    ClaimState state;
    uint64_t retry_usec;
    int error;                  /* why it cannot become a worker */
    const Container *container; /* stale while Fleet.containers_changed is set */
    Wrapper wrapper;
    BusCall call;
    pid_t pid;
    char name[]; /* the worker's, with its engine: both may have a container of one name */
};

typedef struct Search {
    ThreadTask task;
    ContainerState container;
    Wrapper wrapper;
} Search;

static bool fleet_takes_container(const Fleet *fleet, const Container *container, const char *own_cgroup)
{
    const Policy *policy = fleet->workload->policy;
    const char *name = container->state.name;
    if (container->cgroup[0] && cgroup_is_within(own_cgroup, container->cgroup))
        return false;

    LIST_FOREACH(other, fleet->workload->engine->workloads)
        if (strcmp(other->policy->name, policy->name) < 0 && match_takes_container(other->policy, name))
            return false;
    return match_takes_container(policy, name);
}

static void claim_pass(Claim *claim, ClaimState state, uint64_t wait_usec)
{
    claim->state = state;
    claim->retry_usec = now_usec() + wait_usec;
    fleet_wake(claim->fleet);
}

static UnitMember *claim_worker(const Claim *claim)
{
    UnitMember *unit = fleet_find(claim->fleet, claim->name);
    return unit && unit->member.worker.pid == claim->pid ? unit : NULL;
}

static void claim_free(Claim *claim)
{
    Fleet *fleet = claim->fleet;
    LIST_REMOVE(fleet->claims, claim);
    map_remove(&fleet->claims_by_key, claim->key);
    thread_pool_disown(fleet->workload->engine->threads, claim);
    bus_call_cancel(&claim->call);
    free(claim);
}

/* Another policy may match the service by its name. The first policy by name keeps it. */
static void claim_service(Claim *claim)
{
    Workload *workload = claim->fleet->workload;
    const char *name = claim->wrapper.unit;
    bool is_new = !strv_contains(workload->named_units, name);
    if (is_new && strv_add(&workload->named_units, name) < 0) {
        claim_pass(claim, CLAIM_NEW, RETRY_USEC);
        return;
    }
    if (is_new)
        fleets_list(workload->engine);
    claim_pass(claim, CLAIM_WRAPPED, START_WAIT_USEC);
}

static int request_main_pid(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    return unit_request_property(connection, ret, CONTAINER_OF(call, Claim, call)->wrapper.unit, "MainPID");
}

/* A container that sshd, cron or a CI runner happened to start is no reason to restart those. */
static void on_main_pid(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Claim *claim = CONTAINER_OF(call, Claim, call);
    uint32_t main_pid = 0;
    if (error || sd_bus_message_read(reply, "v", "u", &main_pid) < 0) {
        claim_pass(claim, CLAIM_NEW, 4 * RETRY_USEC);
        return;
    }

    pid_t client = wrapper_client_find((pid_t)main_pid);
    if (client > 0 && (client == claim->wrapper.conmon || client == claim->wrapper.client))
        claim_service(claim);
    else
        claim_pass(claim, CLAIM_UNWRAPPED, 0);
}

static void search_work(ThreadTask *task)
{
    Search *search = CONTAINER_OF(task, Search, task);
    wrapper_find(&search->container, &search->wrapper);
}

static void search_done(ThreadTask *task)
{
    _cleanup_free_ Search *search = CONTAINER_OF(task, Search, task);
    Claim *claim = task->owner;
    if (!claim)
        return;

    claim->wrapper = search->wrapper;
    if (!claim->wrapper.unit[0] || streq(claim->wrapper.unit, claim->fleet->own_unit)) {
        claim_pass(claim, CLAIM_UNWRAPPED, 0);
    } else if (claim->wrapper.starting || fleet_follow(claim->fleet) < 0) {
        claim_pass(claim, CLAIM_NEW, RETRY_USEC);
    } else {
        claim->state = CLAIM_ASKING;
        bus_call(&claim->fleet->workload->engine->bus, &claim->call, request_main_pid, on_main_pid);
    }
}

static int claim_search(Claim *claim)
{
    Search *search = malloc(sizeof(Search));
    if (!search)
        return -ENOMEM;
    *search = (Search){ .task = { search_work, search_done, claim }, .container = claim->container->state };

    int r = thread_pool_submit(claim->fleet->workload->engine->threads, &search->task);
    if (r < 0)
        free(search);
    else
        claim->state = CLAIM_SEARCHING;
    return r;
}

static int claim_add_worker(Claim *claim)
{
    UnitMember *former = fleet_find(claim->fleet, claim->name);
    if (former)
        unit_retire(former);

    int r = claim->container->cgroup[0] ? unit_add_container(claim->fleet, claim->name, claim->container)
                                        : -ENOENT;
    if (r == 0)
        claim->state = CLAIM_WORKER;
    return r;
}

/* A service is a worker only once it is up, and one with Type=oneshot is starting for as long as it runs. */
static void claim_await_service(Claim *claim, uint64_t now)
{
    Fleet *fleet = claim->fleet;
    bool waits = !fleet_find(fleet, claim->wrapper.unit) && fleet_owns(fleet, claim->wrapper.unit);
    claim->error =
        waits && now >= claim->retry_usec && container_is_alive(claim->container) ? -EINPROGRESS : 0;
    if (waits && now < claim->retry_usec)
        workload_wake_by(fleet->workload, claim->retry_usec);
}

static void claim_step(Claim *claim)
{
    Workload *workload = claim->fleet->workload;
    uint64_t now = workload->governor.sample.now_usec;
    UnitMember *unit = claim_worker(claim);
    if (unit)
        unit->container->state = claim->container->state;
    if (claim->state == CLAIM_WRAPPED)
        claim_await_service(claim, now);
    if (claim->state != CLAIM_NEW && claim->state != CLAIM_UNWRAPPED)
        return;

    if (now >= claim->retry_usec) {
        int r = claim->state == CLAIM_NEW ? claim_search(claim) : claim_add_worker(claim);
        /* A container that has just ended has lost its cgroup too. */
        claim->error = container_is_alive(claim->container) ? r : 0;
        if (r == 0)
            return;
        claim->retry_usec = now + 10 * RETRY_USEC;
    }
    workload_wake_by(workload, claim->retry_usec);
}

/* A rename changes the key, so that the policies are matched again. */
static int claim_note(Fleet *fleet, const Container *container)
{
    const ContainerState *state = &container->state;
    uint64_t key = hash_bytes(hash_string(state->name), &state->pid, sizeof(state->pid));
    Claim *claim = map_get(&fleet->claims_by_key, key);
    if (!claim) {
        Text name = TEXT_FIXED(CONTAINER_NAME_SIZE + 16);
        text_addf(&name, "%s/%s", engine_name(container->engine->kind), state->name);
        claim = calloc(1, sizeof(Claim) + name.length + 1);
        if (!claim || map_put(&fleet->claims_by_key, key, claim) < 0) {
            free(claim);
            return -ENOMEM;
        }
        *claim = (Claim){ .fleet = fleet, .key = key, .pid = state->pid };
        memcpy(claim->name, name.data, name.length + 1);
        LIST_PREPEND(fleet->claims, claim);
    }
    claim->container = container;
    return 0;
}

static bool service_is_in_use(const Fleet *fleet, const char *name)
{
    LIST_FOREACH(claim, fleet->claims)
        if (streq(claim->wrapper.unit, name))
            return true;
    return fleet_is_up(fleet, name) || fleet_restarts(fleet, name) ||
           name_map_get(&fleet->starts_by_unit, name);
}

/* A service stays the fleet's from one of its containers to the next, so that all its starts are counted. */
static void services_prune(Fleet *fleet)
{
    char **names = fleet->workload->named_units;
    for (size_t i = 0, n = strv_length(names); i < n;) {
        if (service_is_in_use(fleet, names[i])) {
            i++;
            continue;
        }
        free(names[i]);
        names[i] = names[--n];
        names[n] = NULL;
    }
}

static void claims_update(Fleet *fleet)
{
    int r = 0;
    CgroupPath own = { "" };
    proc_cgroup_read(0, "", own.text, sizeof(own.text));
    LIST_FOREACH(claim, fleet->claims)
        claim->container = NULL;
    LIST_FOREACH(container, fleet->workload->engine->containers.running)
        if (fleet_takes_container(fleet, container, own.text) && claim_note(fleet, container) < 0)
            r = -ENOMEM;

    LIST_FOREACH(claim, fleet->claims) {
        if (claim->container)
            continue;
        UnitMember *unit = claim_worker(claim);
        if (unit)
            unit_retire(unit);
        claim_free(claim);
    }
    services_prune(fleet);
    fleet->containers_changed = r < 0;
}

void claims_step(Fleet *fleet)
{
    if (fleet->containers_changed)
        claims_update(fleet);

    const Claim *failed = NULL;
    LIST_FOREACH(claim, fleet->claims) {
        claim_step(claim);
        failed = claim->error < 0 ? claim : failed;
    }
    containers_audit(fleet, failed ? failed->container : NULL, failed ? failed->error : 0);
}

bool claims_settled(const Fleet *fleet)
{
    LIST_FOREACH(claim, fleet->claims)
        if (claim->state < CLAIM_WORKER && claim->error == 0)
            return false;
    return containers_settled(&fleet->workload->engine->containers);
}

static void on_changed(ContainerUser *user)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, container_user);
    fleet->containers_changed = true;
    fleet_wake(fleet);
}

/* Podman may have no event for an OOM kill, and removes the cgroup with its count. The slice's count stays.
 */
static bool kill_was_for_memory(const UnitMember *unit)
{
    const Slice *slice = unit->container->slice ?: unit->slice;
    return !worker_was_told(&unit->member.worker) && now_usec() >= unit->container->stop_usec &&
           slice->unplaced_kill_usec > 0 && now_usec() < slice->unplaced_kill_usec + ENGINE_TIMEOUT_USEC;
}

static void on_signalled(ContainerUser *user, const char *id, ContainerChange how)
{
    Fleet *fleet = CONTAINER_OF(user, Fleet, container_user);
    WORKER_FOREACH(worker, &fleet->workload->governor) {
        UnitMember *unit = unit_of(worker);
        if (!unit->container || !streq(unit->container->state.id, id))
            continue;
        if (how == CONTAINER_OOM || (how == CONTAINER_KILLED && kill_was_for_memory(unit)))
            unit_check_oom(unit, true);
        else if (how == CONTAINER_KILLED)
            container_note_killed(unit);
        else if (worker->recycle.phase == PHASE_RUNNING)
            unit->container->stop_usec = now_usec() + STOP_WAIT_USEC;
    }
}

int fleet_follow_engine(Fleet *fleet, EngineKind kind)
{
    Engine *engine = fleet->workload->engine;
    if (!fleet->container_user.changed) {
        fleet->container_user = (ContainerUser){ .changed = on_changed, .signalled = on_signalled };
        fleet->containers_changed = true;
        containers_join(&engine->containers, &fleet->container_user);
    }
    return containers_follow(&engine->containers, engine->event, kind);
}

void fleet_unfollow_engines(Fleet *fleet)
{
    LIST_FOREACH(claim, fleet->claims)
        claim_free(claim);
    map_done(&fleet->claims_by_key);
    container_restarts_drop(fleet);
    strv_free(fleet->seen_containers);
    if (fleet->container_user.changed)
        containers_leave(&fleet->workload->engine->containers, &fleet->container_user);
}
