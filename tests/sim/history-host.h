/* A daemon's history writer in simulated time, with real files. The caller says what the workers weigh. */
#pragma once

#include "cmd/report/history/history-write.h"

typedef struct SimWorkload {
    Policy policy;
    Governor governor;
    WorkloadHistory history;
    Worker *workers;
    char (*names)[WORKER_NAME_SIZE];
    size_t n_workers;
    char name[WORKER_NAME_SIZE];
} SimWorkload;

typedef struct SimHost {
    const char *directory;
    HistoryWriter writer;
    Clocks now;
    int disk_error; /* if set, nothing can be stored */
    bool runs_core; /* each step runs the governor, which finds leaks */
    uint64_t n_writes, n_bytes;
} SimHost;

void sim_host_start(SimHost *host, const char *directory, HistoryLimits limits, uint64_t wall_usec);
/* As a clean stop does. Remove the workloads first. */
void sim_host_stop(SimHost *host);
void sim_host_wait(SimHost *host, uint64_t usec);

/* The workers are the units NAME@1.service and so on, or else a pool's. */
SimWorkload *sim_workload_add(SimHost *host, const char *name, size_t n_workers, bool of_units);
void sim_workload_remove(SimHost *host, SimWorkload *workload);
/* Call it once the workers' sample.weight are set. */
void sim_workload_step(SimHost *host, SimWorkload *workload);
void sim_workload_log(SimHost *host, SimWorkload *workload, size_t index, Action action, Reason reason);
