/* For core/recycle/ alone: the stages of a recycle, from the busy check to the awaited replacement. */
#pragma once

#include "core/governor.h"

#define DEFERRED_WATCH_USEC MSEC(250) /* how often a worker whose recycle waits is measured */

static inline bool cause_is_shortage(Reason cause)
{
    return cause == REASON_NEAR_BUDGET || cause == REASON_PRESSURE || cause == REASON_HOST_SHORT;
}

static inline bool worker_is_running(const Worker *worker)
{
    return worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING;
}

/* busy.c: returns REASON_BUSY, REASON_NONE if the worker is idle, or REASON_ASKING while that is unknown. */
Reason busy_known(const Governor *governor, const Worker *worker);
/* Requests recycle.busy_command, unless the other checks already find the worker busy or are pending. */
void busy_ask(Governor *governor, Worker *worker);
void busy_take_sample(Governor *governor, Worker *worker);

/* restart-loop.c */
void restart_loop_take_sample(Governor *governor, Worker *worker);
/* Whether to defer recycling a worker above workers.high, since a fresh one may be just as large. */
bool restart_loop_defers(Governor *governor, Worker *worker);
/* The same for a worker near workers.max. */
bool restart_loop_defers_at_max(Governor *governor, Worker *worker);
/* Whether a replacement would soon be as heavy as this worker is. */
bool restart_loop_is_fresh(const Governor *governor, const Worker *worker);
RestartLoop restart_loop_inherit(const Governor *governor, const Worker *worker);

/* replacement.c */
void replacement_open(Governor *governor, Worker *worker);
void replacements_step(Governor *governor);

/* drain.c */
void drain_begin(Governor *governor, Worker *worker);
void drain_step(Governor *governor, Worker *worker);

/* recycle.c: a decision about a worker, with the figures of its cause. */
Decision *recycle_decide(Governor *governor, Action action, Reason reason, Worker *worker);
/* The rank of a worker as a candidate: the memory that recycling it would free a few seconds from now. */
uint64_t recycle_score(const Governor *governor, const Worker *worker);
/* The top-ranked worker that has a cause to be recycled, and waits for the reason `deferral`. */
Worker *candidate_find(const Governor *governor, uint64_t excess, Reason deferral);

/* deferral.c. `veto` is the reason why no further worker could be recycled in this step. */
void deferrals_explain(Governor *governor, Reason veto);
Reason shortage_obstacle(const Governor *governor, Reason veto);
void shortage_explain(Governor *governor, Reason obstacle);
