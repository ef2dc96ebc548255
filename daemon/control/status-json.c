/* Writes and reads the status as JSON. Both use the same tables of fields, so they cannot disagree. */
#include "base/json.h"
#include "control/status.h"

typedef enum FieldType {
    FIELD_STRING,
    FIELD_BOOL,
    FIELD_UNSIGNED,
    FIELD_SIGNED,
    FIELD_SECONDS,
    FIELD_PERCENT,
} FieldType;

typedef struct Field {
    const char *key; /* NULL ends a table */
    FieldType kind;
    size_t offset;
} Field;

#define WORKER(member) offsetof(WorkerStatus, member)
static const Field worker_fields[] = {
    { "pid", FIELD_UNSIGNED, WORKER(pid) },
    { "name", FIELD_STRING, WORKER(name) },
    { "unit", FIELD_STRING, WORKER(unit) },
    { "container", FIELD_STRING, WORKER(container) },
    { "command", FIELD_STRING, WORKER(command) },
    { "state", FIELD_STRING, WORKER(state) },
    { "cause", FIELD_STRING, WORKER(cause) },
    { "spared", FIELD_STRING, WORKER(spared) },
    { "next", FIELD_STRING, WORKER(next) },
    { "weight", FIELD_UNSIGNED, WORKER(weight) },
    { "resident", FIELD_UNSIGNED, WORKER(resident) },
    { "limit", FIELD_UNSIGNED, WORKER(limit) },
    { "limit_basis", FIELD_STRING, WORKER(basis) },
    { "limit_grounds", FIELD_STRING, WORKER(grounds) },
    { "sound_weight", FIELD_UNSIGNED, WORKER(sound_weight) },
    { "growth_per_minute", FIELD_SIGNED, WORKER(growth) },
    { "seconds_left", FIELD_SECONDS, WORKER(left_usec) },
    { "age_seconds", FIELD_SECONDS, WORKER(age_usec) },
    { "processes", FIELD_UNSIGNED, WORKER(n_processes) },
    { 0 },
};

#define ACTION(member) offsetof(ActionStatus, member)
static const Field action_fields[] = {
    { "time", FIELD_SECONDS, ACTION(time_usec) }, { "action", FIELD_STRING, ACTION(action) },
    { "reason", FIELD_STRING, ACTION(reason) },   { "pid", FIELD_UNSIGNED, ACTION(pid) },
    { "message", FIELD_STRING, ACTION(message) }, { 0 },
};

#define PROBLEM(member) offsetof(ProblemStatus, member)
static const Field problem_fields[] = {
    { "reason", FIELD_STRING, PROBLEM(reason) },
    { "key", FIELD_STRING, PROBLEM(key) },
    { "finding", FIELD_STRING, PROBLEM(message) },
    { "detail", FIELD_STRING, PROBLEM(detail) },
    { "fix", FIELD_STRING, PROBLEM(fix) },
    { "minor", FIELD_BOOL, PROBLEM(minor) },
    { 0 },
};

#define WORKLOAD(member) offsetof(WorkloadStatus, member)
static const Field workload_fields[] = {
    { "name", FIELD_STRING, WORKLOAD(name) },
    { "pool", FIELD_STRING, WORKLOAD(pool) },
    { "state", FIELD_STRING, WORKLOAD(state) },
    { "next", FIELD_STRING, WORKLOAD(next) },
    { "enforced", FIELD_BOOL, WORKLOAD(enforced) },
    { "paused", FIELD_BOOL, WORKLOAD(paused) },
    { "recycling_paused", FIELD_BOOL, WORKLOAD(recycling_paused) },
    { "observing", FIELD_BOOL, WORKLOAD(observing) },
    { "used", FIELD_UNSIGNED, WORKLOAD(used) },
    { "weight", FIELD_UNSIGNED, WORKLOAD(weight) },
    { "cache", FIELD_UNSIGNED, WORKLOAD(cache) },
    { "budget", FIELD_UNSIGNED, WORKLOAD(budget) },
    { "growth_per_minute", FIELD_SIGNED, WORKLOAD(growth) },
    { "seconds_left", FIELD_SECONDS, WORKLOAD(left_usec) },
    { "pressure_percent", FIELD_PERCENT, WORKLOAD(pressure) },
    { "threshold_percent", FIELD_PERCENT, WORKLOAD(threshold) },
    { "stalled_seconds", FIELD_SECONDS, WORKLOAD(stall_usec) },
    { "pressure_known", FIELD_BOOL, WORKLOAD(has_pressure) },
    { "pressure_is_own", FIELD_BOOL, WORKLOAD(own_pressure) },
    { "parallelism", FIELD_UNSIGNED, WORKLOAD(parallelism) },
    { "n_workers", FIELD_UNSIGNED, WORKLOAD(n_workers) },
    { "n_frozen", FIELD_UNSIGNED, WORKLOAD(n_frozen) },
    { "n_held", FIELD_UNSIGNED, WORKLOAD(n_held) },
    { "n_leaving", FIELD_UNSIGNED, WORKLOAD(n_leaving) },
    { "n_due", FIELD_UNSIGNED, WORKLOAD(n_waiting) },
    { "n_leaking", FIELD_UNSIGNED, WORKLOAD(n_leaking) },
    { "n_relieved", FIELD_UNSIGNED, WORKLOAD(n_relieved) },
    { "n_not_relieved", FIELD_UNSIGNED, WORKLOAD(n_not_relieved) },
    { "relieved_bytes", FIELD_UNSIGNED, WORKLOAD(relieved_bytes) },
    { "n_learning", FIELD_UNSIGNED, WORKLOAD(n_learning) },
    { "learnt_limit_min", FIELD_UNSIGNED, WORKLOAD(learnt_min) },
    { "learnt_limit_max", FIELD_UNSIGNED, WORKLOAD(learnt_max) },
    { "sound_weight_min", FIELD_UNSIGNED, WORKLOAD(sound_min) },
    { "sound_weight_max", FIELD_UNSIGNED, WORKLOAD(sound_max) },
    { "saved", FIELD_UNSIGNED, WORKLOAD(saving.net) },
    { "swapped", FIELD_UNSIGNED, WORKLOAD(saving.swapped) },
    { "swap_compressed", FIELD_UNSIGNED, WORKLOAD(saving.compressed) },
    { "cache_dropped", FIELD_UNSIGNED, WORKLOAD(saving.dropped) },
    { "swap_written_today", FIELD_UNSIGNED, WORKLOAD(written_today) },
    { "n_unlisted", FIELD_UNSIGNED, WORKLOAD(n_unlisted) },
    { "unlisted_weight", FIELD_UNSIGNED, WORKLOAD(unlisted_weight) },
    { 0 },
};

static void field_write(const Field *field, const void *value, Text *out)
{
    switch (field->kind) {
    case FIELD_STRING:
        if (*(const char *const *)value)
            json_add_string(out, field->key, *(const char *const *)value);
        break;
    case FIELD_BOOL:
        json_add_bool(out, field->key, *(const bool *)value);
        break;
    case FIELD_UNSIGNED:
        json_add_unsigned(out, field->key, *(const uint64_t *)value);
        break;
    case FIELD_SIGNED:
        json_add_signed(out, field->key, *(const int64_t *)value);
        break;
    case FIELD_SECONDS:
        json_add_seconds(out, field->key, *(const uint64_t *)value);
        break;
    case FIELD_PERCENT:
        json_add_percent(out, field->key, *(const unsigned *)value);
        break;
    }
}

static void field_read(const Field *field, const json_t *parent, void *value)
{
    switch (field->kind) {
    case FIELD_STRING:
        *(const char **)value = json_string_or(parent, field->key, *(const char **)value);
        break;
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json_object_get(parent, field->key));
        break;
    case FIELD_UNSIGNED:
        json_get_unsigned(parent, field->key, value);
        break;
    case FIELD_SIGNED:
        json_get_signed(parent, field->key, value);
        break;
    case FIELD_SECONDS:
        json_get_seconds(parent, field->key, value);
        break;
    case FIELD_PERCENT:
        json_get_percent(parent, field->key, value);
        break;
    }
}

static void fields_write(const Field *fields, const void *object, Text *out)
{
    for (const Field *field = fields; field->key; field++)
        field_write(field, (const char *)object + field->offset, out);
}

/* A missing field keeps its default, so that another release's reply can still be read. */
static void fields_read(const Field *fields, const json_t *parent, void *object)
{
    for (const Field *field = fields; field->key; field++)
        field_read(field, parent, (char *)object + field->offset);
}

void worker_status_write(const WorkerStatus *worker, Text *out)
{
    fields_write(worker_fields, worker, out);
}

void problem_list_write(const ProblemList *problems, Text *out)
{
    json_array_begin(out, "problems");
    ARRAY_FOREACH(problem, problems->items, problems->n) {
        json_object_begin(out, NULL);
        fields_write(problem_fields, problem, out);
        json_object_end(out);
    }
    json_array_end(out);
    if (problems->n_unlisted > 0)
        json_add_unsigned(out, "n_unlisted_problems", problems->n_unlisted);
}

static void problem_list_read(const json_t *parent, ProblemList *problems)
{
    const json_t *items = json_object_get(parent, "problems");
    problems->n = MIN(json_array_size(items), PROBLEMS_MAX);
    for (size_t i = 0; i < problems->n; i++) {
        problems->items[i] = (ProblemStatus){ .reason = "", .message = "" };
        fields_read(problem_fields, json_array_get(items, i), &problems->items[i]);
    }
    json_get_unsigned(parent, "n_unlisted_problems", &problems->n_unlisted);
}

/* Before there were problems, "advice" held the fix for no-enforcement. Other releases still use it. */
static void advice_write(const WorkloadStatus *workload, Text *out)
{
    ARRAY_FOREACH(problem, workload->problems.items, workload->problems.n)
        if (streq(problem->reason, reason_code(REASON_NO_ENFORCEMENT)))
            json_add_string(out, "advice", problem->fix ? problem->fix : "it is watched through /proc");
}

static void advice_read(const json_t *json, WorkloadStatus *workload)
{
    const char *advice = json_string_or(json, "advice", NULL);
    if (advice && workload->problems.n == 0)
        workload->problems.items[workload->problems.n++] =
            (ProblemStatus){ reason_code(REASON_NO_ENFORCEMENT), .message = "the kernel enforces nothing",
                             .fix = advice };
}

void workload_status_write(const WorkloadStatus *workload, Text *out)
{
    fields_write(workload_fields, workload, out);
    advice_write(workload, out);
    problem_list_write(&workload->problems, out);
    if (workload->last.action) {
        json_object_begin(out, "last");
        fields_write(action_fields, &workload->last, out);
        json_object_end(out);
    }
}

static int workload_read(const json_t *json, WorkloadStatus *workload)
{
    *workload = (WorkloadStatus){
        .name = "",
        .state = "",
        .budget = UNLIMITED,
        .left_usec = NEVER,
        .parallelism = UNLIMITED,
        .n_relieved = UNLIMITED,
        .n_not_relieved = UNLIMITED,
        .relieved_bytes = UNLIMITED,
        .n_learning = UNLIMITED,
        .learnt_min = UNLIMITED,
        .learnt_max = UNLIMITED,
        .sound_min = UNLIMITED,
        .sound_max = UNLIMITED,
        .saving = SAVING_UNKNOWN,
        .written_today = UNLIMITED,
    };
    fields_read(workload_fields, json, workload);
    fields_read(action_fields, json_object_get(json, "last"), &workload->last);

    problem_list_read(json, &workload->problems);
    advice_read(json, workload);

    const json_t *workers = json_object_get(json, "workers");
    workload->workers = calloc(json_array_size(workers) + 1, sizeof(WorkerStatus));
    if (!workload->workers)
        return -ENOMEM;
    for (const json_t *item; (item = json_array_get(workers, workload->n_listed));) {
        WorkerStatus *worker = &workload->workers[workload->n_listed++];
        *worker =
            (WorkerStatus){ .state = "", .limit = UNLIMITED, .left_usec = NEVER, .sound_weight = UNLIMITED };
        fields_read(worker_fields, item, worker);
    }
    return 0;
}

int status_read(const json_t *reply, Status *ret)
{
    const json_t *workloads = json_object_get(reply, "workloads");
    Status status = {
        .time_usec = json_seconds_or(reply, "time", 0),
        .workloads = calloc(json_array_size(workloads) + 1, sizeof(WorkloadStatus)),
    };
    problem_list_read(reply, &status.problems);
    int r = status.workloads ? 0 : -ENOMEM;
    for (const json_t *item; r == 0 && (item = json_array_get(workloads, status.n_workloads));)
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
