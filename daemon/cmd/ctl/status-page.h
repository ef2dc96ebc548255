/* Lays out the status of workloads and workers for a terminal. */
#pragma once

#include "base/text-layout.h"
#include "control/status.h"

/* The problems that belong to no running workload, if there are any. */
void daemon_problems_show(const Status *status, TextLayout *layout);
void workload_status_show(const WorkloadStatus *workload, uint64_t time_usec, TextLayout *layout);
void worker_status_show(const WorkerStatus *worker, const char *workload, TextLayout *layout);
Style workload_style(const WorkloadStatus *workload);
ShortText format_growth(int64_t growth);
ShortText format_pressure(const WorkloadStatus *workload);

/* A table of workers. If `workload` or `history` is NULL in every row, its column is left out. */
Table worker_table(void);
void worker_table_add(Table *table, const WorkerStatus *worker, const char *workload, const char *history);
const char *worker_label(const WorkerStatus *worker);
