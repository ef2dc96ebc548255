/* Decides which jobs may start: those that sent a JobRequest, and those that will take a jobserver token. */
#include "core/jobs/batch-internal.h"

#define REQUEST_DECISIONS_MAX 4 /* waiting requests logged in one step, within DECISIONS_PER_WORKLOAD */
#define STALLS_TO_DEADLOCK 4    /* jobs idle for this many times max_stall may be waiting for a queued one */

/* Not so while the command handles a signal to stop: jobs that wait then are cancelled. */
static bool all_may_start(const Governor *governor)
{
    return governor_observes(governor) || governor->sample.paused;
}

static uint64_t new_job_size(const Governor *governor, const JobBudget *budget, const JobRequest *request)
{
    if (!job_can_be_held(governor, request->can_retry))
        return estimate_unheld(governor, budget, request->forecast, 0);
    BatchWorker job = { .forecast = request->forecast };
    return MAX(estimate_job(governor, budget, &job, 0).likely, budget->min_grant);
}

static bool new_job_fits(const Governor *governor, const JobBudget *budget, const JobRequest *request,
                         uint64_t size)
{
    if (all_may_start(governor))
        return true;
    if (budget->overdue || size > budget->spare)
        return false;

    /* It may overtake a waiting job only if that job will still fit when the heaviest running one ends. */
    if (budget->wanted > 0 && budget->spare + budget->heaviest < budget->wanted + size)
        return false;
    /* A job with a known peak can finish within `spare`, so it need not fit in `slack` too. */
    bool known = request->forecast.peak > 0 && !request->forecast.cut_short;
    return known || !job_can_be_held(governor, request->can_retry) || size <= budget->slack;
}

static void new_job_reserve(JobBudget *budget, uint64_t size)
{
    budget->spare = less_by(budget->spare, size);
    budget->slack = less_by(budget->slack, size);
    budget->n_jobs++;
}

static void request_reserve(JobBudget *budget, uint64_t size)
{
    new_job_reserve(budget, size);
    budget->n_requested++;
}

static unsigned slots_min(const Governor *governor)
{
    return MAX(governor->policy->throttle.min, 1);
}

/* The caller of `memgov job` has chosen a parallelism, so only an explicit throttle.max applies. */
static bool requests_are_too_many(const Governor *governor, const JobBudget *budget)
{
    return governor->policy->throttle.max > 0 && budget->n_requested >= batch_slots_max(governor) &&
           !all_may_start(governor);
}

static Decision *request_explain(Governor *governor, JobRequest *request, uint64_t size)
{
    Decision *decision = governor_decide(governor, ACTION_HOLD, REASON_NO_ROOM, NULL);
    decision->pid = request->pid;
    decision->name = request->name;
    decision->amount = size;
    decision->routine = true;
    request->explained = true;
    return decision;
}

static JobRequest *request_oldest(const Batch *batch)
{
    JobRequest *request = batch->requests;
    while (request && request->next)
        request = request->next;
    return request;
}

/* Idle jobs may be waiting for this one, as in `job -- a | job -- b`, so ignore what they might need. */
static bool request_ends_deadlock(const Governor *governor, const JobBudget *budget,
                                  const JobRequest *request)
{
    const Batch *batch = &governor->batch;
    uint64_t idle_usec = governor->sample.now_usec - MAX(batch->active_usec, request->since_usec);
    return request->since_usec > 0 &&
           idle_usec / STALLS_TO_DEADLOCK >= governor->policy->workers.max_stall_usec &&
           MAX(request->forecast.peak, batch->record) <= budget->free;
}

static void requests_step(Governor *governor, JobBudget *budget)
{
    JobRequest *oldest = request_oldest(&governor->batch);
    uint64_t now = governor->sample.now_usec;
    size_t last_decision = governor->n_decisions + REQUEST_DECISIONS_MAX;

    for (JobRequest *request = oldest; request; request = request->prev)
        if (request->admitted)
            request_reserve(budget, new_job_size(governor, budget, request));

    for (JobRequest *request = oldest; request && !requests_are_too_many(governor, budget);
         request = request->prev) {
        if (request->admitted)
            continue;

        uint64_t size = new_job_size(governor, budget, request);
        request->admitted = budget->n_requested < slots_min(governor) ||
                            request_ends_deadlock(governor, budget, request) ||
                            new_job_fits(governor, budget, request, size);
        if (request->admitted) {
            request_reserve(budget, size);
            governor->batch.active_usec = now;
            continue;
        }

        if (request->since_usec == 0)
            request->since_usec = now;
        if (!request->explained && governor->n_decisions < last_decision)
            request_explain(governor, request, size);
        if (budget->wanted == 0)
            budget->wanted = size;
        budget->overdue |= now - request->since_usec >= governor->policy->workers.max_stall_usec;
        if (budget->overdue && !governor->batch.logged_overdue) {
            request_explain(governor, request, size)->routine = false;
            governor->batch.logged_overdue = true;
        }
    }
}

static void slots_step(Governor *governor, JobBudget *budget)
{
    static const JobRequest unknown;
    Batch *batch = &governor->batch;
    unsigned max = batch_slots_max(governor);
    uint64_t size = new_job_size(governor, budget, &unknown);

    while (budget->n_jobs < max && new_job_fits(governor, budget, &unknown, size))
        new_job_reserve(budget, size);
    unsigned slots = governor->sample.watch_only ? max : CLAMP(budget->n_jobs, slots_min(governor), max);

    if (slots != batch->slots && batch->slots > 0 && batch->n_jobs > 0) {
        Reason reason = governor->sample.watch_only ? REASON_PAUSED : REASON_ROOM;
        Decision *decision = slots < batch->slots
                                 ? governor_decide(governor, ACTION_THROTTLE, REASON_NO_ROOM, NULL)
                                 : governor_decide(governor, ACTION_UNTHROTTLE, reason, NULL);
        decision->from = batch->slots;
        decision->to = slots;
        decision->routine = true;
    }
    batch->slots = slots;
    if (slots < max && budget->wanted == 0)
        budget->wanted = size;
}

void admission_step(Governor *governor, JobBudget *budget)
{
    requests_step(governor, budget);
    if (governor->policy->throttle.method == THROTTLE_JOBSERVER)
        slots_step(governor, budget);
}
