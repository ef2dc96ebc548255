/* Prometheus's text format. Labels name workloads and actions, never workers, so they are bounded. */
#pragma once

#include "control/status.h"

/* Events since the workload was loaded. */
typedef struct EventCounts {
    uint64_t actions[N_ACTIONS];
    uint64_t errors;
    uint64_t kills; /* that can lose work */
} EventCounts;

typedef struct WorkloadReport {
    WorkloadStatus status;
    EventCounts counts;
} WorkloadReport;

void metrics_write(const WorkloadReport *workloads, size_t n, uint64_t time_usec, uint64_t interval_usec,
                   Text *out);
