/* Prometheus's text format. Labels name workloads and actions, never workers, so they are bounded. */
#pragma once

#include "control/status.h"

/* Events since the workload was loaded. */
typedef struct Counts {
    uint64_t actions[N_ACTIONS];
    uint64_t errors;
    uint64_t kills; /* that can lose work */
} Counts;

typedef struct Measured {
    WorkloadStatus status;
    Counts counts;
} Measured;

void metrics_write(const Measured *workloads, size_t n, uint64_t time_usec, uint64_t interval_usec,
                   Text *out);
