/* What the operator is told of a workload, beyond what the core remembers. */
#pragma once

#include "control/status.h"
#include "engine/workload.h"

/* Gives the workload a ledger, unless it has one. */
int workload_stats_attach(Workload *workload);

/* An idle workload is measured seldom, so this takes a step, but no more than one a second. */
void workload_refresh(Workload *workload);
WorkloadReport workload_report_get(const Workload *workload);

/* Takes a step that measures every worker. */
void workload_measure_all(Workload *workload);
