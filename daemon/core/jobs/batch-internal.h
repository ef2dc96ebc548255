/* Shared by the parts of batch_step(). */
#pragma once

#include "core/governor.h"

/* What is left to hand out, as a step goes through the jobs and then through those that want to start. */
typedef struct JobBudget {
    uint64_t capacity;  /* of the budget, for everything */
    uint64_t min_grant; /* the least room that is worth giving */
    uint64_t worst;     /* the peak to be ready for, in a job of which nothing is known */

    uint64_t free;     /* now */
    uint64_t returned; /* once the jobs that came before have ended */
    uint64_t slack;    /* what later jobs may take, and leave each earlier one its worst case */
    uint64_t spare;    /* what is free once the running jobs have what they probably need */

    uint64_t heaviest; /* the most that the end of one running job will free */
    uint64_t wanted;   /* by the first job that has to wait */
    bool overdue;      /* a job has waited so long that no other may start */
    unsigned n_jobs, n_requested;
    unsigned n_running; /* have the room that they need */
    unsigned n_growing; /* need more, and can be held */
} JobBudget;

static inline bool worker_is_job(const Worker *worker)
{
    return !worker->is_leader && !worker->sample.gone;
}

/* One that may be ended for room may also be frozen, whatever the policy. */
static inline bool job_can_be_held(const Governor *governor, bool can_retry)
{
    return policy_runs_jobs(governor->policy) || can_retry;
}

static inline bool job_can_freeze(const Governor *governor, const Worker *worker)
{
    return job_can_be_held(governor, worker->batch.can_retry) && !governor->sample.watch_only &&
           worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING && !worker->batch.preempted;
}

/* claim.c: how much memory a job will want. */
void estimates_learn(Governor *governor);
uint64_t estimate_worst_unknown(const Governor *governor, uint64_t capacity);
uint64_t estimate_worst(const JobBudget *budget, Forecast forecast, uint64_t peak);
uint64_t estimate_likely(const Governor *governor, const JobBudget *budget, Forecast forecast, uint64_t peak);
/* The same as estimate_worst(), for a job that cannot be held once it runs. */
uint64_t estimate_unheld(const Governor *governor, const JobBudget *budget, Forecast forecast, uint64_t peak);
bool job_has_settled(const Governor *governor, const Worker *worker);

/* freeze.c */
void job_thaw(Governor *governor, Worker *worker, Reason reason);
void job_hold(Governor *governor, JobBudget *budget, Worker *worker, Reason reason, bool at_once);
bool job_preempts_others(Governor *governor, const JobBudget *budget, Worker *first);
void frozen_page_out(Governor *governor, const JobBudget *budget);

/* admit.c: which jobs may start. */
void admission_step(Governor *governor, JobBudget *budget);
