/* For core/jobs/ alone: one step's free memory, and the stages that estimate, freeze and admit jobs. */
#pragma once

#include "core/governor.h"

#define REACTION_USEC MSEC(50) /* from a measurement until a freeze takes effect */

/* The memory that is left to grant, as a step goes through the running jobs and then the waiting ones. */
typedef struct JobBudget {
    uint64_t capacity;  /* the part of the workload's budget that all jobs together may use */
    uint64_t min_grant; /* the least room that is worth giving */
    uint64_t worst;     /* the peak to allow for in a job of which nothing is known */

    uint64_t free;      /* unused at present */
    uint64_t hard_free; /* the same, up to the limit at which something is killed */
    uint64_t returned;  /* free once the jobs placed so far have ended */
    uint64_t slack;     /* what later jobs may take, and still leave each earlier one its worst case */
    uint64_t spare;     /* what is free once the running jobs have what they probably need */

    uint64_t ending;   /* what is held by the jobs that go on without more room */
    uint64_t heaviest; /* the most that the end of one running job will free */
    uint64_t wanted;   /* what the first waiting job needs */
    bool overdue;      /* a job has waited so long that no other may start */
    unsigned n_jobs, n_requested;
    unsigned n_running; /* jobs placed so far that may run */
    unsigned n_wanting; /* those of n_growing that do not rest */
    unsigned n_growing; /* jobs placed so far that need more memory, and can be frozen */
} JobBudget;

static inline bool worker_is_job(const Worker *worker)
{
    return !worker->is_leader && !worker->sample.gone;
}

/* A job that may be killed and retried may also be frozen, whatever the policy. */
static inline bool job_can_be_held(const Governor *governor, bool can_retry)
{
    return policy_runs_jobs(governor->policy) || can_retry;
}

static inline bool job_can_freeze(const Governor *governor, const Worker *worker)
{
    return job_can_be_held(governor, worker->batch.can_retry) && !governor->sample.watch_only &&
           worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING && !worker->batch.preempted;
}

typedef struct Estimate {
    uint64_t worst, likely;
} Estimate;

/* estimate.c: the peak that a job will reach. `peak` is its highest weight so far. */
void estimates_learn(Governor *governor);
uint64_t estimate_worst_unknown(const Governor *governor, uint64_t capacity);
Estimate estimate_job(const Governor *governor, const JobBudget *budget, const BatchWorker *job,
                      uint64_t peak);
/* The worst case of a job that cannot be held once it runs. */
uint64_t estimate_unheld(const Governor *governor, const JobBudget *budget, Forecast forecast, uint64_t peak);

/* progress.c: exempts the frozen jobs that others wait for, or that would run into a time-out. */
void progress_step(Governor *governor);

/* freeze.c */
void job_thaw(Governor *governor, Worker *worker, Reason reason);
void job_hold(Governor *governor, JobBudget *budget, Worker *worker, Reason reason, bool at_once);
bool job_preempts_others(Governor *governor, const JobBudget *budget, Worker *first);
void frozen_page_out(Governor *governor, const JobBudget *budget);

/* admit.c: which jobs may start. */
void admission_step(Governor *governor, JobBudget *budget);
