/*
 * Most steps of a large fleet are about the few workers that grow or are being recycled. The others were not
 * measured again and await nothing, so the stages would leave them as they are. A partial step skips them.
 */
#pragma once

#include "core/types.h"

typedef struct ActiveWorkers {
    Worker **workers; /* between two full steps it only grows, but for workers that are removed */
    size_t n, capacity;
    bool step_is_partial;
    bool was_calm; /* the last step found no shortage, and the policy is still the same */
} ActiveWorkers;

/* Call this after changing a worker from outside a step, or when a stage turns to one that was at rest. */
void worker_activate(Governor *governor, Worker *worker);
/* Has the rest of this step visit every worker. Not for use within ACTIVE_WORKER_FOREACH. */
void governor_visit_all(Governor *governor);

/* For governor.c. */
void active_step_begin(Governor *governor);
void active_step_end(Governor *governor);
void active_remove(Governor *governor, const Worker *worker);
