/* Writes the reply to a status request: each workload, with its heaviest workers. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/json.h"
#include "control/serve.h"
#include "control/stats.h"
#include "events/event.h"
#include "linux/file.h"

#define COMMAND_SHOWN 256

/*
 * What /proc hides depends on the peer's mounts and namespaces, so others get the names of their own
 * processes only. The file of a process that may not be inspected belongs to root. stat() cannot block.
 */
static bool peer_may_see(const Call *call, const Worker *worker)
{
    if (call->is_owner)
        return true;

    char path[32];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/cmdline", worker->pid);
    return !worker->sample.top_gone && stat(path, &status) == 0 && status.st_uid == call->uid;
}

static void worker_write(const Call *call, const Governor *governor, const Worker *worker)
{
    WorkerStatus status = worker_status(governor, worker);
    char command[COMMAND_SHOWN];
    if (!peer_may_see(call, worker))
        status.name = status.command = NULL;
    if (status.command) {
        string_copy(command, sizeof(command), status.command);
        status.command = command;
    }

    Text next = TEXT_FIXED(512), grounds = TEXT_FIXED(256);
    if (status.basis) {
        limit_grounds_add(&grounds, worker);
        status.grounds = grounds.data;
    }
    if (call->worker) {
        worker_next_action(governor, worker, &next);
        status.next = next.data;
    }
    json_object_begin(call->reply, NULL);
    worker_status_write(&status, call->reply);
    json_object_end(call->reply);
}

static int heaviest_first(const void *left, const void *right)
{
    const Worker *a = *(Worker *const *)left, *b = *(Worker *const *)right;
    if (a->sample.weight != b->sample.weight)
        return a->sample.weight > b->sample.weight ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static int workload_write(Call *call, Workload *workload)
{
    const Governor *governor = &workload->governor;
    WorkloadStatus status = workload_report_get(workload).status;
    Text next = TEXT_FIXED(512);
    workload_next_action(governor, &next);
    status.next = governor->sample.watch_only == workload->paused ? next.data : NULL;
    if (!call->is_owner)
        status.last.message = NULL;
    problems_list(workload->problems, call->is_owner, &status.problems);

    _cleanup_free_ Worker **workers = calloc(governor->n_workers + 1, sizeof(Worker *));
    size_t n = 0;
    if (!workers)
        return -ENOMEM;
    WORKER_FOREACH(worker, governor)
        if (call->worker ? call->worker == worker : worker_exists(worker))
            workers[n++] = worker;
    qsort(workers, n, sizeof(Worker *), heaviest_first);

    for (; n > call->request.n_workers && !call->worker; n--) {
        status.n_unlisted++;
        status.unlisted_weight += workers[n - 1]->sample.weight;
    }

    json_object_begin(call->reply, NULL);
    workload_status_write(&status, call->reply);
    json_array_begin(call->reply, "workers");
    ARRAY_FOREACH(worker, workers, n)
        worker_write(call, governor, *worker);
    json_array_end(call->reply);
    json_object_end(call->reply);
    return 0;
}

/* The workload that comes after this name, or NULL. */
static Workload *workload_after(const Engine *engine, const char *name)
{
    Workload *first = NULL;
    LIST_FOREACH(workload, engine->workloads)
        if (strcmp(workload->policy->name, name) > 0 &&
            (!first || strcmp(workload->policy->name, first->policy->name) < 0))
            first = workload;
    return first;
}

int call_status(Call *call)
{
    int r = 0;
    json_array_begin(call->reply, "workloads");
    for (Workload *workload = workload_after(call->engine, ""); workload && r == 0;
         workload = workload_after(call->engine, workload->policy->name))
        if (!call->workload || call->workload == workload)
            r = workload_write(call, workload);
    json_array_end(call->reply);

    ProblemList problems;
    problems_list(call->workload ? NULL : call->engine->problems, call->is_owner, &problems);
    problem_list_write(&problems, call->reply);
    json_add_seconds(call->reply, "time", wall_clock_usec());
    return r;
}
