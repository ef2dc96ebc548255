/* The last events of `run`: what it leaves behind, the diagnosis if memory did harm, and a summary. */
#pragma once

#include "cmd/run/launch.h"
#include "cmd/run/summary/diagnosis.h"
#include "cmd/run/summary/outsiders.h"

typedef struct Summary {
    Feature feature;
    const Launch *launch;
    RunStats stats;
    Outsiders outsiders;
} Summary;

void summary_attach(Summary *summary, const Launch *launch);
/* Returns the status to exit with. `strict` and workload.over_budget may turn a status of 0 into 137. */
int summary_finish(Summary *summary, int status, bool strict);
