/* Recycles a container through its engine. That is one request, so it completes even if memgov is killed. */
#include <inttypes.h>

#include "linux/file.h"
#include "sources/units/fleet.h"

/* Beyond the grace, for the engine to clean up and to start it again. */
#define START_TIMEOUT_USEC MINUTES(1)
/* Podman has no value for an endless grace. */
#define GRACE_MAX_USEC HOURS(24 * 365)

struct ContainerRestart {
    ContainerRestart *next, *prev;
    Fleet *fleet;
    HttpCall call;
    UnitContainer container; /* its cgroup is not open */
    uint64_t identity, start_ticks;
};

static void restart_free(ContainerRestart *restart)
{
    LIST_REMOVE(restart->fleet->container_restarts, restart);
    http_call_cancel(&restart->call);
    free(restart);
}

void container_restarts_drop(Fleet *fleet)
{
    LIST_FOREACH(restart, fleet->container_restarts)
        restart_free(restart);
}

static void restart_fail(const ContainerRestart *restart, int result, const json_t *body)
{
    Workload *workload = restart->fleet->workload;
    const char *name = restart->container.state.name, *message = json_string_or(body, "message", NULL);
    Text text = TEXT_FIXED(1024);
    text_addf(&text, "cannot restart container %s: ", name);
    if (result == 204)
        text_addf(&text, "%s says that it did, but the same process still runs",
                  engine_name(restart->container.engine->kind));
    else
        engine_fault_format(restart->container.engine, result, &text);
    if (message)
        text_addf(&text, ": %.400s", message);

    workload_report(workload, &(Decision){ ACTION_WARN, REASON_FAILED, .name = name, .detail = text.data },
                    NULL);
    recycle_failed(&workload->governor, 0, restart->identity);
}

static void on_restarted(HttpCall *call, int result, const json_t *body)
{
    ContainerRestart *restart = CONTAINER_OF(call, ContainerRestart, call);
    const ContainerState *state = &restart->container.state;
    bool ended = process_check(state->pid, restart->start_ticks) < 0;

    /* Somebody has removed it meanwhile, so no replacement is to be expected. */
    if (result == 404 && ended)
        recycle_forget(&restart->fleet->workload->governor, restart->identity);
    else if (result != 204 || !ended)
        restart_fail(restart, result, body);

    container_refresh(restart->container.engine, state->id);
    fleet_wake(restart->fleet);
    restart_free(restart);
}

int container_restart(UnitMember *unit)
{
    Workload *workload = unit->member.workload;
    Fleet *fleet = fleet_of(workload);
    ContainerRestart *restart = malloc(sizeof(ContainerRestart));
    if (!restart)
        return -ENOMEM;
    *restart = (ContainerRestart){ .fleet = fleet,
                                   .container = *unit->container,
                                   .identity = unit->member.worker.identity,
                                   .start_ticks = unit->start_ticks };
    LIST_PREPEND(fleet->container_restarts, restart);

    /* Without `t`, Podman kills at once. */
    uint64_t grace_usec = MIN(workload->policy->recycle.grace_usec, GRACE_MAX_USEC);
    Text target = TEXT_FIXED(128);
    text_addf(&target, "/containers/%s/restart?t=%" PRIu64, unit->container->state.id,
              (grace_usec + SECONDS(1) - 1) / SECONDS(1));
    int r = http_call(&restart->call, workload->engine->event,
                      &(HttpRequest){ unit->container->engine->socket, "POST", target.data,
                                      grace_usec + START_TIMEOUT_USEC, .ended = on_restarted });
    if (r < 0)
        restart_free(restart);
    return r;
}

void container_note_killed(UnitMember *unit)
{
    Worker *worker = &unit->member.worker;
    Workload *workload = unit->member.workload;
    uint64_t waited_usec = now_usec() - worker->recycle.signalled_usec;
    if (!worker->sample.killed_by_restart || worker->recycle.phase != PHASE_DRAINING ||
        waited_usec < workload->policy->recycle.grace_usec)
        return;

    Decision decision = { ACTION_KILL,
                          REASON_GRACE_ENDED,
                          worker,
                          worker->pid,
                          worker->name,
                          .bytes = worker->sample.weight,
                          .usec = waited_usec,
                          .detail = "its engine sent the signal" };
    workload_report(workload, &decision, NULL);
}

Reason container_blocked(const UnitMember *unit, RecycleMethod method)
{
    const UnitContainer *container = unit->container;
    /* A command may well know how to create it anew. */
    if (container->state.auto_remove && method != RECYCLE_COMMAND)
        return REASON_AUTO_REMOVE;
    /* A restart would undo the operator's stop. */
    if (unit->member.workload->governor.sample.now_usec < container->stop_usec)
        return REASON_LEAVING;
    if (container->state.paused)
        return REASON_CONTAINER_PAUSED;
    return method == RECYCLE_RESTART && container->engine->fault != 0 ? REASON_NO_ENGINE : REASON_NONE;
}
