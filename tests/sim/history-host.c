#include "sim/history-host.h"

#include <stdio.h>

#include "cmd/report/history/history-files.h"

void sim_host_start(SimHost *host, const char *directory, HistoryLimits limits, uint64_t wall_usec)
{
    static uint64_t n_starts;
    *host = (SimHost){ directory, .now = { SECONDS(1), wall_usec } };
    history_writer_init(&host->writer, limits, ++n_starts << 32, host->now);
}

static void host_store(SimHost *host)
{
    HistoryTail tail = history_writer_tail(&host->writer);
    int r = host->disk_error
                ?: history_files_append(host->directory, &tail, host->writer.limits, host->now.wall_usec);
    host->n_writes += r >= 0;
    host->n_bytes += r >= 0 ? tail.length : 0;
    history_writer_stored(&host->writer, tail.length, r);
}

void sim_host_stop(SimHost *host)
{
    if (host->writer.backlog.length > 0)
        host_store(host);
    history_writer_done(&host->writer);
}

void sim_host_wait(SimHost *host, uint64_t usec)
{
    host->now.usec += usec;
    host->now.wall_usec += usec;
    history_writer_advance(&host->writer, host->now);
}

SimWorkload *sim_workload_add(SimHost *host, const char *name, size_t n_workers, bool of_units)
{
    SimWorkload *workload = calloc(1, sizeof(SimWorkload));
    if (!workload || !(workload->workers = calloc(n_workers, sizeof(Worker))) ||
        !(workload->names = calloc(n_workers, WORKER_NAME_SIZE)))
        abort();

    string_copy(workload->name, sizeof(workload->name), name);
    workload->n_workers = n_workers;
    workload->policy = policy_defaults;
    workload->policy.name = workload->name;
    governor_init(&workload->governor, &workload->policy);
    workload->governor.page_size = KIB(4);
    workload->governor.sample = (Sample){ .budget = UNLIMITED, .poll_usec = MINUTES(1), .n_cpus = 1 };
    if (governor_set_policy(&workload->governor, &workload->policy) < 0)
        abort();

    for (size_t i = 0; i < n_workers; i++) {
        Worker *worker = &workload->workers[i];
        snprintf(workload->names[i], WORKER_NAME_SIZE, "%s@%zu.service", name, i + 1);
        *worker = (Worker){ .pid = (pid_t)(100000 + i), .born_usec = host->now.usec };
        worker->unit = of_units ? workload->names[i] : NULL;
        worker->identity = of_units ? hash_string(worker->unit) : 0;
        string_copy(worker->name, sizeof(worker->name), worker->unit ?: "app --password secret");
        if (governor_add_worker(&workload->governor, worker) < 0)
            abort();
    }
    history_add_workload(&host->writer, &workload->history, &workload->governor);
    return workload;
}

void sim_workload_remove(SimHost *host, SimWorkload *workload)
{
    history_remove_workload(&host->writer, &workload->history);
    governor_done(&workload->governor);
    free(workload->workers);
    free(workload->names);
    free(workload);
}

void sim_workload_step(SimHost *host, SimWorkload *workload)
{
    Sample *sample = &workload->governor.sample;
    sample->now_usec = host->now.usec;
    sample->weight = 0;
    ARRAY_FOREACH(worker, workload->workers, workload->n_workers) {
        worker->sample.usec = host->now.usec;
        sample->weight += worker->sample.weight;
    }
    sample->used = sample->weight;

    if (host->runs_core)
        governor_step(&workload->governor);
    history_add_step(&host->writer, &workload->history);
    if (history_writer_is_due(&host->writer))
        host_store(host);
}

void sim_workload_log(SimHost *host, SimWorkload *workload, size_t index, Action action, Reason reason)
{
    Worker *worker = &workload->workers[index];
    Decision decision = { action, reason, worker, worker->pid, worker->name, .bytes = worker->sample.weight };
    history_add_event(&host->writer, &workload->history, &decision);
}
