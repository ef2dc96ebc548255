/* Keeps a workload's event counts and last action, and adds them to its state for status and metrics. */
#pragma once

#include "control/status.h"
#include "engine/workload.h"

/* Starts to count the workload's events, unless they are counted already. */
int workload_stats_attach(Workload *workload);

/* An idle workload is measured seldom, so this takes a step, but no more than one a second. */
void workload_refresh(Workload *workload);
WorkloadReport workload_report_get(const Workload *workload);

/* Returns how many are not minor. */
size_t problems_list(const Problem *problems, bool with_details, ProblemList *ret);

/* Takes a step that measures every worker. */
void workload_measure_all(Workload *workload);
