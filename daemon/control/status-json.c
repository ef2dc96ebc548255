/* One table for each object serves the writer and the reader, so that the two cannot drift apart. */
#include "base/json.h"
#include "control/status.h"

typedef enum Kind {
    KIND_STRING,
    KIND_BOOL,
    KIND_UNSIGNED,
    KIND_SIGNED,
    KIND_SECONDS,
    KIND_PERCENT,
} Kind;

typedef struct Field {
    const char *key; /* NULL ends a table */
    Kind kind;
    size_t offset;
} Field;

#define WORKER(member) offsetof(WorkerStatus, member)
static const Field worker_fields[] = {
    { "pid", KIND_UNSIGNED, WORKER(pid) },
    { "name", KIND_STRING, WORKER(name) },
    { "unit", KIND_STRING, WORKER(unit) },
    { "command", KIND_STRING, WORKER(command) },
    { "state", KIND_STRING, WORKER(state) },
    { "cause", KIND_STRING, WORKER(cause) },
    { "spared", KIND_STRING, WORKER(spared) },
    { "next", KIND_STRING, WORKER(next) },
    { "weight", KIND_UNSIGNED, WORKER(weight) },
    { "resident", KIND_UNSIGNED, WORKER(resident) },
    { "limit", KIND_UNSIGNED, WORKER(limit) },
    { "growth_per_minute", KIND_SIGNED, WORKER(growth) },
    { "seconds_left", KIND_SECONDS, WORKER(left_usec) },
    { "age_seconds", KIND_SECONDS, WORKER(age_usec) },
    { "processes", KIND_UNSIGNED, WORKER(n_processes) },
    { 0 },
};

#define ACTION(member) offsetof(ActionStatus, member)
static const Field action_fields[] = {
    { "time", KIND_SECONDS, ACTION(time_usec) }, { "action", KIND_STRING, ACTION(action) },
    { "reason", KIND_STRING, ACTION(reason) },   { "pid", KIND_UNSIGNED, ACTION(pid) },
    { "message", KIND_STRING, ACTION(message) }, { 0 },
};

#define WORKLOAD(member) offsetof(WorkloadStatus, member)
static const Field workload_fields[] = {
    { "name", KIND_STRING, WORKLOAD(name) },
    { "pool", KIND_STRING, WORKLOAD(pool) },
    { "state", KIND_STRING, WORKLOAD(state) },
    { "next", KIND_STRING, WORKLOAD(next) },
    { "advice", KIND_STRING, WORKLOAD(advice) },
    { "enforced", KIND_BOOL, WORKLOAD(enforced) },
    { "paused", KIND_BOOL, WORKLOAD(paused) },
    { "recycling_paused", KIND_BOOL, WORKLOAD(recycling_paused) },
    { "observing", KIND_BOOL, WORKLOAD(observing) },
    { "used", KIND_UNSIGNED, WORKLOAD(used) },
    { "weight", KIND_UNSIGNED, WORKLOAD(weight) },
    { "cache", KIND_UNSIGNED, WORKLOAD(cache) },
    { "budget", KIND_UNSIGNED, WORKLOAD(budget) },
    { "growth_per_minute", KIND_SIGNED, WORKLOAD(growth) },
    { "seconds_left", KIND_SECONDS, WORKLOAD(left_usec) },
    { "pressure_percent", KIND_PERCENT, WORKLOAD(pressure) },
    { "threshold_percent", KIND_PERCENT, WORKLOAD(threshold) },
    { "stalled_seconds", KIND_SECONDS, WORKLOAD(stall_usec) },
    { "pressure_known", KIND_BOOL, WORKLOAD(has_pressure) },
    { "pressure_is_own", KIND_BOOL, WORKLOAD(own_pressure) },
    { "parallelism", KIND_UNSIGNED, WORKLOAD(parallelism) },
    { "n_workers", KIND_UNSIGNED, WORKLOAD(n_workers) },
    { "n_frozen", KIND_UNSIGNED, WORKLOAD(n_frozen) },
    { "n_held", KIND_UNSIGNED, WORKLOAD(n_held) },
    { "n_leaving", KIND_UNSIGNED, WORKLOAD(n_leaving) },
    { "n_due", KIND_UNSIGNED, WORKLOAD(n_waiting) },
    { "n_leaking", KIND_UNSIGNED, WORKLOAD(n_leaking) },
    { "n_unlisted", KIND_UNSIGNED, WORKLOAD(n_unlisted) },
    { "unlisted_weight", KIND_UNSIGNED, WORKLOAD(unlisted_weight) },
    { 0 },
};

static void field_write(const Field *field, const void *value, Text *out)
{
    switch (field->kind) {
    case KIND_STRING:
        if (*(const char *const *)value)
            json_add_string(out, field->key, *(const char *const *)value);
        break;
    case KIND_BOOL:
        json_add_bool(out, field->key, *(const bool *)value);
        break;
    case KIND_UNSIGNED:
        json_add_unsigned(out, field->key, *(const uint64_t *)value);
        break;
    case KIND_SIGNED:
        json_add_signed(out, field->key, *(const int64_t *)value);
        break;
    case KIND_SECONDS:
        json_add_seconds(out, field->key, *(const uint64_t *)value);
        break;
    case KIND_PERCENT:
        json_add_percent(out, field->key, *(const unsigned *)value);
        break;
    }
}

static void field_read(const Field *field, const Json *parent, void *value)
{
    switch (field->kind) {
    case KIND_STRING:
        json_get_string(parent, field->key, value);
        break;
    case KIND_BOOL:
        json_get_bool(parent, field->key, value);
        break;
    case KIND_UNSIGNED:
        json_get_unsigned(parent, field->key, value);
        break;
    case KIND_SIGNED:
        json_get_signed(parent, field->key, value);
        break;
    case KIND_SECONDS:
        json_get_seconds(parent, field->key, value);
        break;
    case KIND_PERCENT:
        json_get_percent(parent, field->key, value);
        break;
    }
}

static void fields_write(const Field *fields, const void *object, Text *out)
{
    for (const Field *field = fields; field->key; field++)
        field_write(field, (const char *)object + field->offset, out);
}

/* What is missing keeps its value, so a daemon of another release can still be read. */
static void fields_read(const Field *fields, const Json *parent, void *object)
{
    for (const Field *field = fields; field->key; field++)
        field_read(field, parent, (char *)object + field->offset);
}

void worker_status_write(const WorkerStatus *worker, Text *out)
{
    fields_write(worker_fields, worker, out);
}

void workload_status_write(const WorkloadStatus *workload, Text *out)
{
    fields_write(workload_fields, workload, out);
    if (workload->last.action) {
        json_object_begin(out, "last");
        fields_write(action_fields, &workload->last, out);
        json_object_end(out);
    }
}

static int workload_read(const Json *json, WorkloadStatus *workload)
{
    *workload = (WorkloadStatus){
        .name = "", .state = "", .budget = UNLIMITED, .left_usec = NEVER, .parallelism = UNLIMITED
    };
    fields_read(workload_fields, json, workload);
    fields_read(action_fields, json_get(json, "last"), &workload->last);

    workload->workers = calloc(json_length(json, "workers") + 1, sizeof(WorkerStatus));
    if (!workload->workers)
        return -ENOMEM;
    for (const Json *item = json_first(json, "workers"); item; item = item->next) {
        WorkerStatus *worker = &workload->workers[workload->n_listed++];
        *worker = (WorkerStatus){ .state = "", .limit = UNLIMITED, .left_usec = NEVER };
        fields_read(worker_fields, item, worker);
    }
    return 0;
}

int status_read(const Json *reply, Status *ret)
{
    Status status = {
        .time_usec = json_seconds_or(reply, "time", 0),
        .workloads = calloc(json_length(reply, "workloads") + 1, sizeof(WorkloadStatus)),
    };
    int r = status.workloads ? 0 : -ENOMEM;
    for (const Json *item = json_first(reply, "workloads"); item && r == 0; item = item->next)
        r = workload_read(item, &status.workloads[status.n_workloads++]);

    if (r < 0)
        status_done(&status);
    *ret = status;
    return r;
}

void status_done(Status *status)
{
    ARRAY_FOREACH(workload, status->workloads, status->n_workloads)
        free(workload->workers);
    free(status->workloads);
    *status = (Status){ 0 };
}
