/* Stops and starts one service, through systemd or the policy's commands, and logs it. */
#include "cmd/service/shed/service.h"

#include "base/strv.h"
#include "linux/file.h"

Service *service_get(Shedder *shedder, const char *name, const char *workload)
{
    Service *service = name_map_get(&shedder->by_name, name);
    if (service)
        return service;

    size_t size = strlen(name) + 1;
    service = calloc(1, sizeof(Service) + size);
    if (!service)
        return NULL;
    service->shedder = shedder;
    service->workload = strdup(workload);
    memcpy(service->name, name, size);
    LIST_PREPEND(shedder->services, &service->core);
    if (service->workload && name_map_put(&shedder->by_name, service->name, service) >= 0)
        return service;
    service_free(service);
    return NULL;
}

void service_free(Service *service)
{
    Shedder *shedder = service->shedder;
    LIST_REMOVE(shedder->services, &service->core);
    name_map_remove(&shedder->by_name, service->name);
    children_disown(&shedder->engine->children, service);
    bus_call_cancel(&service->call);
    strv_free(service->start_command);
    free(service->job);
    free(service->workload);
    free(service);
}

/* The policy may be gone by now. */
static void service_report(const Service *service, Decision decision)
{
    Workload *workload = engine_find(service->shedder->engine, service->workload);
    decision.name = service->name;
    decision.bytes = service->core.weight;
    if (workload)
        workload_report(workload, &decision, NULL);
    else
        engine_report(service->shedder->engine, service->workload, &decision);
}

void service_warn(Service *service, const char *what, const char *why)
{
    Text text = TEXT_FIXED(1024);
    text_addf(&text, "cannot %s %s: %s", what, service->name, why);
    service_report(service, (Decision){ ACTION_WARN, REASON_FAILED, .detail = text.data });
}

static void service_note_started(Service *service)
{
    shed_mark_remove(service);
    shed_note_started(service->shedder->services, &service->core, now_usec());
}

void service_give_up(Service *service, const char *why)
{
    service_report(service, (Decision){ ACTION_UNSHED, REASON_REQUESTED, .detail = why });
    service_note_started(service);
}

bool service_stayed_up(const Service *service)
{
    return service->spared && service->is_up && !service->was_down;
}

/* A stop that failed may have got half way, so the service is still started when there is room. */
static void operation_end(Service *service, const char *failure)
{
    Operation operation = service->operation;
    service->operation = OPERATION_NONE;
    service->ended_usec = now_usec();
    free(TAKE_PTR(service->job));
    if (failure)
        service_warn(service, operation == OPERATION_STOP ? "stop" : "start", failure);

    if (operation == OPERATION_STOP) {
        service->spared |= failure != NULL;
    } else if (failure && !service->shedder->closing && !service_stayed_up(service)) {
        shed_note_start_failed(&service->core, service->ended_usec);
    } else {
        service_note_started(service);
    }
}

static void on_command_ended(int status, void *userdata)
{
    Service *service = userdata;
    Text text = TEXT_FIXED(128);
    text_addf(&text, "shed.%s_command ", service->operation == OPERATION_STOP ? "stop" : "start");
    if (status == -ETIMEDOUT)
        text_addf(&text, "was killed after %s (recycle.hook_timeout)",
                  format_time(service->timeout_usec).text);
    else if (status < 0)
        text_addf(&text, "cannot run: %s", strerror(-status));
    else
        text_addf(&text, "failed with status %d", status);
    operation_end(service, status == 0 ? NULL : text.data);
}

static void command_run(Service *service, char *const *argv)
{
    Text variable = TEXT_FIXED(512);
    text_addf(&variable, "MEMGOV_WORKLOAD=%s", service->workload);
    int r = hook_start(&service->shedder->engine->children, argv, (char *[]){ variable.data, NULL },
                       service->timeout_usec, on_command_ended, service);
    if (r < 0)
        on_command_ended(r, service);
}

/* The job mode "fail" overrules no job of the operator's. */
static int request_job(BusCall *call, sd_bus *connection, sd_bus_message **ret)
{
    const Service *service = CONTAINER_OF(call, Service, call);
    return manager_request_new(connection, ret,
                               service->operation == OPERATION_STOP ? "StopUnit" : "StartUnit", "ss",
                               service->name, "fail");
}

static void on_job_queued(BusCall *call, sd_bus_message *reply, const sd_bus_error *error)
{
    Service *service = CONTAINER_OF(call, Service, call);
    const char *job;
    if (!error && service->operation == OPERATION_STOP && sd_bus_message_read(reply, "o", &job) > 0)
        service->job = strdup(job);
    if (!service->job)
        operation_end(service, error ? bus_error_text(error) : NULL);
}

/* systemd runs a job even to stop a unit that is down, so this sees the operator do that too. */
static void on_job_removed(BusUser *user, const char *job, const char *unit, const char *result)
{
    Service *service = name_map_get(&CONTAINER_OF(user, Shedder, bus_user)->by_name, unit);
    if (!service || !service->core.stopped || service->start_command)
        return;

    if (service->job && streq(service->job, job))
        operation_end(service, NULL);
    else if (service->operation == OPERATION_NONE && !streq(result, "canceled"))
        service_give_up(service, "somebody else has started or stopped it");
}

/* The end of a job may have been missed. */
static void on_connected(BusUser *user)
{
    SERVICE_FOREACH(service, CONTAINER_OF(user, Shedder, bus_user))
    if (service->job)
        operation_end(service, NULL);
}

void services_follow_bus(Shedder *shedder)
{
    if (shedder->bus_user.connected)
        return;
    shedder->bus_user = (BusUser){ .connected = on_connected, .job_removed = on_job_removed };
    bus_join(&shedder->engine->bus, &shedder->bus_user);
}

static int service_prepare(Service *service, const Policy *policy)
{
    char *workload = strdup(policy->name);
    if (!workload)
        return -ENOMEM;
    free(service->workload);
    service->workload = workload;
    service->timeout_usec = policy->recycle.hook_timeout_usec;
    service->start_command = strv_free(service->start_command);
    STRV_FOREACH(word, policy->shed.start_command)
        if (strv_add(&service->start_command, *word) < 0)
            return -ENOMEM;
    return shed_mark_write(service);
}

void service_stop(Service *service, Workload *workload, uint64_t available)
{
    Shedder *shedder = service->shedder;
    bool observes = governor_observes(&workload->governor);

    /* Without its mark, a crash would leave it stopped for good. */
    int r = observes ? 0 : service_prepare(service, workload->policy);
    service->spared = observes || r < 0;
    if (r < 0) {
        service_warn(service, "record a stop of", strerror(-r));
        return;
    }
    service_report(service, (Decision){ ACTION_SHED, REASON_HOST_SHORT, .amount = available,
                                        .limit = shedder->reserve });
    if (observes)
        return;

    shed_note_stopped(&service->core, now_usec());
    service->was_down = false;
    service->operation = OPERATION_STOP;
    if (!service->start_command) {
        bus_call_first(&shedder->engine->bus, &service->call, request_job, on_job_queued);
        return;
    }
    /* No replacement will come for a worker that was just recycled. */
    recycle_forget(&workload->governor, 0);
    command_run(service, workload->policy->shed.stop_command);
}

void service_start(Service *service, Reason reason, const char *why)
{
    service_report(service, (Decision){ ACTION_UNSHED, reason,
                                        .usec = now_usec() - service->core.changed_usec, .detail = why });
    service->operation = OPERATION_START;
    if (service->start_command)
        command_run(service, service->start_command);
    else
        bus_call(&service->shedder->engine->bus, &service->call, request_job, on_job_queued);
}
