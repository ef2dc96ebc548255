/* Weighs the services that may be stopped, carries out the core's choices, and shows them in the status. */
#include <unistd.h>

#include "cmd/service/shed/service.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/timer.h"

#define POLL_USEC MSEC(250)
/* How long a stop may take before the next service is stopped too, or before it counts as failed. */
#define STOP_WAIT_USEC SECONDS(10)
/* Exited processes take a moment to show in MemAvailable. */
#define FREE_WAIT_USEC MSEC(500)
#define CLOSE_WAIT_USEC SECONDS(60)
#define TRANSIENT_DIRECTORY "/run/systemd/transient"

static bool sheds_units(const Policy *policy)
{
    return !policy->shed.stop_command;
}

static const char *service_name(const Workload *workload, const Worker *worker)
{
    const Policy *policy = workload->policy;
    if (!sheds_units(policy))
        return policy->name;
    if (policy->match.pool)
        return workload->named_units ? workload->named_units[0] : NULL;
    return worker->unit;
}

/* systemd forgets a transient unit, and so any scope, once it has stopped. */
static bool unit_can_start_again(Workload *workload, const char *unit)
{
    if (access(cgroup_child(TRANSIENT_DIRECTORY, unit).text, F_OK) < 0)
        return true;
    workload_raise(
        workload,
        &(Problem){ REASON_NO_EFFECT, "shed",
                    .fix = "give it a unit file, or set shed.stop_command and shed.start_command" },
        "a transient unit is never stopped for the host, since it could not be started again");
    return false;
}

static void worker_weigh(Service *service, Workload *workload, const Worker *worker)
{
    ShedService *core = &service->core;
    const Policy *policy = workload->policy;
    bool is_first = !service->is_up;
    service->is_up = true;
    if (core->stopped)
        return;

    if (is_first) {
        core->weight = core->yield = core->fresh_weight = 0;
        core->priority = policy->workload.priority;
        core->may_change = !service->spared && !workload->paused &&
                           (!sheds_units(policy) || (bus_is_connected(&workload->engine->bus) &&
                                                     unit_can_start_again(workload, service->name)));
    }
    /* A unit that systemd is stopping already counts as protected. Files in tmpfs outlive a service. */
    core->may_change &= !worker->is_protected || worker->is_leader;
    core->weight += worker->sample.weight;
    core->yield += less_by(worker->sample.resident, worker->sample.shared);
    uint64_t settled_weight = worker->recycle.settling.settled_weight;
    core->fresh_weight += settled_weight > 0 ? settled_weight : worker->sample.weight;
}

/* Returns the workload whose policy still wants the service shed, or NULL. */
static Workload *service_workload(const Service *service)
{
    Workload *workload = engine_find(service->shedder->engine, service->workload);
    return workload && workload->policy->shed.enabled ? workload : NULL;
}

static void services_weigh(Shedder *shedder)
{
    SERVICE_FOREACH(service, shedder)
    service->is_up = service->core.may_change = false;

    LIST_FOREACH(workload, shedder->engine->workloads)
        WORKER_FOREACH(worker, &workload->governor) {
            bool counts = workload->policy->shed.enabled && worker->pid > 0 && !worker->sample.gone;
            const char *name = counts ? service_name(workload, worker) : NULL;
            Service *service = name ? service_get(shedder, name, workload->policy->name) : NULL;
            if (service)
                worker_weigh(service, workload, worker);
        }

    /* One that was stopped before is kept, since its relapses count. */
    SERVICE_FOREACH(service, shedder)
    if (!service->is_up && service->core.changed_usec == 0)
        service_free(service);
}

static void stopped_service_review(Service *service, uint64_t now)
{
    ShedService *core = &service->core;
    const Workload *workload = service_workload(service);
    if (workload) {
        core->priority = workload->policy->workload.priority;
        core->settle_usec = workload->policy->shed.settle_usec;
    }
    service->was_down |= !service->is_up;
    if (service->operation != OPERATION_NONE)
        return;

    if (service->is_up && service->was_down) {
        service_give_up(service, "somebody else has started it");
    } else if (!workload || service->shedder->reserve == 0 || governor_observes(&workload->governor)) {
        if (core->n_relapses == 0 || now >= service->ended_usec + shed_wait_usec(core))
            service_start(service, REASON_RELOADED, "the configuration no longer has it stopped");
    } else {
        core->may_change = !workload->paused;
        if (service->is_up && !service->spared && now >= service->ended_usec + STOP_WAIT_USEC) {
            service->spared = true;
            service_warn(service, "stop", "it still runs, so it is not tried again before a reload");
        }
    }
}

/* Lets `status` and `why` tell of the stopped services. */
static void workload_show(Shedder *shedder, Workload *workload, const ShedHost *host)
{
    const Service *first = NULL;
    size_t n = 0;
    SERVICE_FOREACH(service, shedder)
    if (service->core.stopped && !service_stayed_up(service) &&
        streq(service->workload, workload->policy->name) && n++ == 0)
        first = service;
    workload->governor.sample.n_shed = n;
    if (!first) {
        problems_remove(&workload->problems, REASON_HOST_SHORT, "shed.enabled");
        return;
    }

    Text message = TEXT_FIXED(512), fix = TEXT_FIXED(256);
    text_addf(&message, n == 1 ? "%s was" : "%s and %zu more were", first->name, n - 1);
    text_add(&message, " stopped, since the host was short of memory");
    text_addf(&fix, "memgov starts it once the host has had %s available for %s",
              format_size(shed_room_needed(&first->core, host)).text,
              format_time(shed_wait_usec(&first->core)).text);
    problems_put(&workload->problems, &(Problem){ REASON_HOST_SHORT, "shed.enabled", fix.data, .minor = true,
                                                  .message = message.data });
}

static void shedder_step(Shedder *shedder)
{
    ShedHost host = { now_usec(), host_memory_available(), shedder->reserve };
    services_weigh(shedder);
    bool is_starting = false, any_stopped = false;
    SERVICE_FOREACH(service, shedder)
    {
        if (service->core.stopped)
            stopped_service_review(service, host.now_usec);
        is_starting |= service->operation == OPERATION_START;
        any_stopped |= service->core.stopped;
    }

    ShedService *next = is_starting ? NULL : shed_choose_start(shedder->services, &host);
    if (next)
        service_start(CONTAINER_OF(next, Service, core), REASON_ROOM, NULL);
    LIST_FOREACH(workload, shedder->engine->workloads)
        workload_show(shedder, workload, &host);
    if (any_stopped)
        timer_arm(shedder->timer, host.now_usec + POLL_USEC);
}

static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    shedder_step(userdata);
    return 0;
}

static bool service_is_freeing(const Service *service, uint64_t now)
{
    return service->core.stopped && !service->spared && now < service->core.changed_usec + STOP_WAIT_USEC &&
           (service->operation == OPERATION_STOP || service->is_up ||
            now < service->ended_usec + FREE_WAIT_USEC);
}

bool shedder_relieve(Shedder *shedder, uint64_t available, int priority)
{
    ShedHost host = { now_usec(), available, shedder->reserve };
    services_weigh(shedder);
    SERVICE_FOREACH(service, shedder)
    if (service_is_freeing(service, host.now_usec))
        return true;

    ShedService *next = shed_choose_stop(shedder->services, &host, priority);
    Service *service = next ? CONTAINER_OF(next, Service, core) : NULL;
    Workload *workload = service ? service_workload(service) : NULL;
    if (!workload)
        return false;

    service_stop(service, workload, available);
    shedder_step(shedder);
    return true;
}

void shedder_configure(Shedder *shedder, uint64_t reserve)
{
    shedder->reserve = reserve;
    SERVICE_FOREACH(service, shedder)
    if (!service->core.stopped && service->core.changed_usec == 0)
        service_free(service);
    else
        service->spared = false;

    LIST_FOREACH(workload, shedder->engine->workloads) {
        const Policy *policy = workload->policy;
        workload_clear(workload, REASON_NO_EFFECT, "shed");
        if (policy->shed.enabled && sheds_units(policy))
            services_follow_bus(shedder);
        if (policy->shed.enabled && reserve == 0)
            workload_raise(
                workload,
                &(Problem){ REASON_NO_EFFECT, "host.reserve", .fix = "set host.reserve in memgov.conf" },
                "shed.enabled has no effect, since the host has no reserve");
        else
            workload_clear(workload, REASON_NO_EFFECT, "host.reserve");
    }
    /* A new daemon first has to connect to systemd, and to find what is running. */
    timer_arm(shedder->timer, now_usec() + SECONDS(1));
}

int shedder_init(Shedder *shedder, Engine *engine)
{
    *shedder = (Shedder){ .engine = engine };
    int r = timer_new(engine->event, on_timer, shedder, &shedder->timer);
    if (r >= 0)
        shed_marks_load(shedder);
    return r;
}

/* Returns whether any is still to be started. A stop that is under way ends first. */
static bool services_start_all(Shedder *shedder)
{
    bool any = false;
    SERVICE_FOREACH(service, shedder)
    {
        if (service->core.stopped && service->operation == OPERATION_NONE &&
            (service->start_command || bus_is_connected(&shedder->engine->bus)))
            service_start(service, REASON_STOPPED, "memgov has stopped");
        any |= service->core.stopped;
    }
    return any;
}

void shedder_done(Shedder *shedder)
{
    if (!shedder->engine)
        return;

    shedder->closing = true;
    shedder->timer = sd_event_source_disable_unref(shedder->timer);
    for (uint64_t end_usec = now_usec() + CLOSE_WAIT_USEC;
         services_start_all(shedder) && now_usec() < end_usec;)
        if (sd_event_run(shedder->engine->event, POLL_USEC) < 0)
            break;

    if (shedder->bus_user.connected)
        bus_leave(&shedder->engine->bus, &shedder->bus_user);
    SERVICE_FOREACH(service, shedder)
    service_free(service);
    map_done(&shedder->by_name.map);
    *shedder = (Shedder){ 0 };
}
