/* Freezes, pages out or preempts the jobs for which there is no room. */
#include "core/jobs/batch-internal.h"

static void job_freeze(Governor *governor, const JobBudget *budget, Worker *worker, Reason reason)
{
    BatchWorker *job = &worker->batch;
    /* A reload may make a job of a worker that a hold has frozen. That hold ends by its own deadline. */
    if (job->frozen_usec > 0 || worker->limits.frozen_usec > 0)
        return;

    job->frozen_usec = governor->sample.now_usec;
    job->paged_out = false;
    worker->want.frozen = !governor_observes(governor);

    Decision *decision = governor_decide(governor, ACTION_FREEZE, reason, worker);
    decision->amount = job->likely;
    decision->to = budget->n_running;
    decision->routine = true;
}

void job_thaw(Governor *governor, Worker *worker, Reason reason)
{
    BatchWorker *job = &worker->batch;
    if (job->frozen_usec == 0)
        return;

    Decision *decision = governor_decide(governor, ACTION_THAW, reason, worker);
    decision->usec = governor->sample.now_usec - job->frozen_usec;
    decision->routine = reason == REASON_ROOM || reason == REASON_PAUSED || reason == REASON_NO_REMEDY;
    job->all_frozen_usec += decision->usec;
    job->task_frozen_usec += decision->usec;
    job->thawed_usec = governor->batch.active_usec = governor->sample.now_usec;
    job->frozen_usec = 0;
    worker->want.frozen = false;
}

/*
 * Freezes a job once it grows further, or `at_once`: a job that needs no more memory had better finish. After
 * max_stall it is thawed until it has grown a little, since it may hold a lock that other jobs wait for.
 */
void job_hold(Governor *governor, JobBudget *budget, Worker *worker, Reason reason, bool at_once)
{
    BatchWorker *job = &worker->batch;
    uint64_t max_stall_usec = governor->policy->workers.max_stall_usec;

    if (job->frozen_usec > 0 && governor->sample.now_usec - job->frozen_usec >= max_stall_usec) {
        job_thaw(governor, worker, REASON_MAX_STALL);
        job->freeze_at_weight = worker->sample.weight + budget->min_grant / 2;
        job->overdue = true;
    } else if (job->freeze_at_weight == 0) {
        job->freeze_at_weight = worker->sample.weight + budget->min_grant / 2;
    }

    if (worker->sample.weight >= job->freeze_at_weight || (at_once && !job->overdue))
        job_freeze(governor, budget, worker, reason);
    if (job->frozen_usec > 0)
        governor_step_by(governor, more_by(job->frozen_usec, max_stall_usec));

    job->room = budget->min_grant / 2;
    if (budget->wanted == 0)
        budget->wanted = MAX(job->likely, budget->min_grant);
    budget->overdue |= job->overdue;
}

/* Kills the retryable job that has run for the shortest time. Returns whether there was one. */
static bool job_preempt(Governor *governor, const JobBudget *budget, const Worker *first)
{
    Worker *chosen = NULL;
    WORKER_FOREACH(worker, governor)
        if (worker != first && job_can_freeze(governor, worker) && worker->batch.can_retry &&
            worker->sample.resident >= budget->min_grant &&
            (!chosen || worker->batch.run_usec < chosen->batch.run_usec))
            chosen = worker;
    if (!chosen || governor_observes(governor))
        return false;

    governor_decide(governor, ACTION_KILL, REASON_MAKES_WAY, chosen)->detail = first->name;
    chosen->batch.preempted = true;
    chosen->batch.need = chosen->batch.likely = chosen->batch.frozen_usec = 0;
    chosen->want.frozen = false;
    return true;
}

/* `first` has no room, and waiting will not help. Returns true if it must run, as no job was killed. */
bool job_preempts_others(Governor *governor, const JobBudget *budget, Worker *first)
{
    Batch *batch = &governor->batch;
    if (governor->sample.swap_free >= first->batch.need)
        return true;
    if (job_preempt(governor, budget, first)) {
        first->batch.overdue = false;
        return false;
    }

    if (!batch->logged_stuck && batch->n_jobs > 1)
        governor_decide(governor, ACTION_WARN, REASON_NO_ROOM, first)->to = batch->n_jobs - 1;
    batch->logged_stuck = true;
    return true;
}

/* Swap is slow, so a job is paged out only when it has waited a while, or its memory is wanted now. */
void frozen_page_out(Governor *governor, const JobBudget *budget)
{
    const Sample *sample = &governor->sample;
    uint64_t swap_free = governor->policy->reclaim.enabled ? sample->swap_free : 0;

    WORKER_FOREACH(worker, governor) {
        BatchWorker *job = &worker->batch;
        uint64_t resident = worker->sample.resident;
        if (!worker_is_job(worker) || !worker->want.frozen || job->paged_out || resident > swap_free ||
            resident < 4 * budget->min_grant)
            continue;
        if (governor->shortage == SHORTAGE_NONE &&
            sample->now_usec - job->frozen_usec < governor->policy->reclaim.idle_usec)
            continue;

        Decision *decision = governor_decide(governor, ACTION_RECLAIM, REASON_NO_ROOM, worker);
        decision->amount = resident;
        decision->routine = true;
        job->paged_out = true;
        swap_free -= resident;
    }
}
