/* Shared by the files that make up recycling. */
#pragma once

#include "core/governor.h"

#define DEFERRED_WATCH_USEC MSEC(250)

static inline bool cause_is_shortage(Reason cause)
{
    return cause == REASON_NEAR_BUDGET || cause == REASON_PRESSURE || cause == REASON_HOST_SHORT;
}

static inline bool worker_is_running(const Worker *worker)
{
    return worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING;
}

/* busy.c: REASON_BUSY, REASON_ASKING while it cannot be told yet, or REASON_NONE for an idle worker. */
Reason busy_known(const Governor *governor, const Worker *worker);
/* Starts to find out what busy_known() cannot tell. */
void busy_ask(Governor *governor, Worker *worker);
void busy_take_sample(Governor *governor, Worker *worker);

/* lineage.c */
void restart_loop_take_sample(Governor *governor, Worker *worker);
/* Whether a worker above workers.high is spared for now, since it may merely be as large as a fresh one. */
bool restart_loop_defers(Governor *governor, Worker *worker);
/* The same for one that is near workers.max. */
bool restart_loop_defers_at_max(Governor *governor, Worker *worker);
/* Whether a replacement would soon be as heavy as this worker is. */
bool restart_loop_is_fresh(const Governor *governor, const Worker *worker);
RestartLoop restart_loop_inherit(const Governor *governor, const Worker *worker);

/* vacancy.c */
void replacement_open(Governor *governor, Worker *worker);
void replacements_step(Governor *governor);

/* drain.c */
void drain_begin(Governor *governor, Worker *worker);
void drain_step(Governor *governor, Worker *worker);

/* recycle.c: a decision about a worker, with the figures of its cause. */
Decision *recycle_decide(Governor *governor, Action action, Reason reason, Worker *worker);
/* What ranks workers: the weight that each is about to have. */
uint64_t recycle_score(const Governor *governor, const Worker *worker);
/* The heaviest worker that has a cause, and was passed over for no other reason than this one. */
Worker *candidate_find(const Governor *governor, uint64_t excess, Reason deferral);

/* spared.c. `veto` is what stopped the choosing. */
void deferrals_explain(Governor *governor, Reason veto);
Reason shortage_obstacle(const Governor *governor, Reason veto);
void shortage_explain(Governor *governor, Reason obstacle);
