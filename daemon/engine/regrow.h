/*
 * Gives a pool back the workers that memgov removed, once it is no longer governed. This outlives the
 * workload, and engine_done() waits for it.
 */
#pragma once

#include "engine/workload.h"

/* Call it while the workload has its members. The first request is made when the event loop next runs. */
int regrow_start(Workload *workload, pid_t master, uint64_t start_ticks, unsigned n_missing);
