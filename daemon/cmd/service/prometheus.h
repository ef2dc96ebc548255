/* Writes metrics in Prometheus's text format. No label names a worker, so the series stay few. */
#pragma once

#include "control/status.h"

void metrics_write(const WorkloadReport *workloads, size_t n, size_t n_daemon_problems, uint64_t time_usec,
                   uint64_t interval_usec, Text *out);
