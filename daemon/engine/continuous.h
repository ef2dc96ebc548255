/* Carries out reclaim.continuous, on a timer of its own, so that its rounds cost the workload no steps. */
#pragma once

#include "engine/source.h"

typedef struct ContinuousRound ContinuousRound;

typedef struct ContinuousReclaimer {
    sd_event_source *timer; /* NULL while the policy has it off */
    ContinuousRound *round; /* under way */
    size_t next;            /* the worker with which the next round starts */
} ContinuousReclaimer;

/* Starts or stops it, as the policy says. */
int continuous_reclaimer_configure(Workload *workload);
void continuous_reclaimer_forget(Workload *workload, Worker *worker);
