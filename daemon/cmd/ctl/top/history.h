/* The last few sizes of each workload and worker, as sparklines. */
#pragma once

#include "base/map.h"
#include "control/status.h"

#define HISTORY_LENGTH 120

typedef struct History History;

/* It starts zeroed. */
typedef struct Histories {
    Map by_key;
    History *all;
    bool unicode; /* the terminal has block characters */
} Histories;

/* Adds a sample to each, and forgets those that are gone. */
void histories_take(Histories *histories, const Status *status);
void histories_done(Histories *histories);

/* Adds `width` cells, newest last, as high as the share of the limit. `worker` may be NULL. */
void sparkline_add(const Histories *histories, const WorkloadStatus *workload, const WorkerStatus *worker,
                   size_t width, Text *out);
