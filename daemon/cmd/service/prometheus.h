/* Prometheus's text format. Labels name workloads and actions, never workers, so they are bounded. */
#pragma once

#include "control/status.h"

void metrics_write(const WorkloadReport *workloads, size_t n, uint64_t time_usec, uint64_t interval_usec,
                   Text *out);
