/* Carries what workers.high = auto has learnt to the governor that a reload puts in another's place. */
#pragma once

#include "core/leak/auto-high.h"
#include "core/leak/leak.h"

typedef struct WorkerPast WorkerPast;

typedef struct Handover {
    Leak leak;
    AutoHigh auto_high;
    WorkerPast *workers; /* by PID */
    size_t n_workers;
    uint64_t until_usec; /* the new governor's source has found its workers by then */
} Handover;

/* Returns NULL if there is nothing to hand over, or no memory; the new governor then learns afresh. */
Handover *handover_new(const Governor *governor);
void handover_free(Handover *handover);

/* The governor takes it over, before its first step. `handover` may be NULL. */
void handover_give(Governor *governor, Handover *handover);
/* Gives each worker that is new to this governor its past. */
void handover_step(Governor *governor);
