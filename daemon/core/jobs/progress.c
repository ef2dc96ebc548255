/*
 * Freezing helps only while the jobs that run get on without the frozen ones, and while nobody gives up on
 * those. This finds the jobs for which that is not so.
 */
#include "core/jobs/batch-internal.h"

#define WINDOW_USEC MSEC(200)
#define ACTIVE_CPU_SHARE PERCENT(10) /* polling and timers stay below this */

/* How long nothing must have happened, if every job is blocked, and if some may only be asleep. */
#define BLOCKED_USEC MSEC(250)
#define IDLE_USEC SECONDS(10)
/* A blocked job may wait for the network. Passing a hard limit kills, so that takes more patience. */
#define BLOCKED_FOR_GOOD_USEC SECONDS(10)
#define IDLE_FOR_GOOD_USEC SECONDS(30)

/* A worker has begun another task when it has freed a quarter of its memory, or at the latest after this. */
#define TASK_USEC SECONDS(30)

static void activity_track(Worker *worker, uint64_t now)
{
    BatchWorker *job = &worker->batch;
    job->active_usec = MAX(job->active_usec, worker->trend.grew_usec);
    if (now < job->window_usec + WINDOW_USEC)
        return;

    if (distance(worker->sample.cpu_usec, job->window_cpu_usec) >=
        share_of(now - job->window_usec, ACTIVE_CPU_SHARE))
        job->active_usec = now;
    job->window_usec = now;
    job->window_cpu_usec = worker->sample.cpu_usec;
}

/* A test runner times each test, and the clock goes on while its worker is frozen. */
static void task_track(Governor *governor, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    uint64_t now = governor->sample.now_usec, max_usec = governor->policy->throttle.max_freeze_usec;

    if (job->frozen_usec == 0) {
        job->task_peak = MAX(job->task_peak, worker->sample.weight);
        if (worker->sample.weight < share_of(job->task_peak, PERCENT(75)) ||
            now >= job->thawed_usec + TASK_USEC) {
            job->task_peak = worker->sample.weight;
            job->task_frozen_usec = 0;
            job->exemption = job->exemption == REASON_MAX_FREEZE ? REASON_NONE : job->exemption;
        }
        return;
    }

    uint64_t due_usec = more_by(job->frozen_usec, less_by(max_usec, job->task_frozen_usec));
    bool is_soft = governor_hard_limit(governor) > governor->sample.budget;
    if (!is_soft || due_usec == NEVER || job->exemption != REASON_NONE)
        return;

    worker->want.probe = now + SECONDS(1) >= due_usec;
    if (now >= due_usec && worker->sample.has_peer)
        job->exemption = REASON_MAX_FREEZE;
    worker->want.probe &= now < due_usec + SECONDS(1);
}

/* Test workers may listen too, but there are several of those. */
static void server_track(const Governor *governor, Worker *worker)
{
    BatchWorker *job = &worker->batch;
    if (job->frozen_usec == 0 || job->rest_peak == 0 || job->exemption == REASON_WAITED_FOR)
        return;

    worker->want.probe |= governor->sample.now_usec < job->frozen_usec + SECONDS(1);
    if (!worker->sample.listens)
        return;
    WORKER_FOREACH(other, governor)
        if (other != worker && worker_is_job(other) && other->batch.kind == job->kind)
            return;
    job->exemption = REASON_WAITED_FOR;
}

/* The one that is furthest along, of those that have not had their turn. */
static Worker *frozen_find_awaited(const Governor *governor)
{
    Worker *chosen = NULL;
    WORKER_FOREACH(worker, governor) {
        if (!worker_is_job(worker) || worker->batch.frozen_usec == 0)
            continue;

        bool is_new = worker->batch.exemption == REASON_NONE,
             was_new = chosen && chosen->batch.exemption == REASON_NONE;
        if (!chosen || (is_new != was_new ? is_new : worker->sample.resident > chosen->sample.resident))
            chosen = worker;
    }
    return chosen;
}

void progress_step(Governor *governor)
{
    Batch *batch = &governor->batch;
    uint64_t now = governor->sample.now_usec;
    bool all_blocked = true;

    WORKER_FOREACH(worker, governor) {
        if (worker->sample.gone) {
            batch->active_usec = now;
            continue;
        }
        if (!worker->is_leader) {
            task_track(governor, worker);
            server_track(governor, worker);
        }
        if (worker->batch.frozen_usec > 0)
            continue;

        activity_track(worker, now);
        batch->active_usec = MAX(batch->active_usec, worker->batch.active_usec);
        all_blocked &= worker->is_leader || worker->sample.is_blocked;
    }

    Worker *awaited = frozen_find_awaited(governor);
    uint64_t idle_usec = now - MIN(batch->active_usec, now);
    WORKER_FOREACH(worker, governor) {
        worker->want.cpu |= awaited || batch->requests;
        worker->want.probe |= awaited && worker_is_job(worker) && worker->batch.frozen_usec == 0 &&
                              idle_usec >= WINDOW_USEC / 2;
    }
    if (!awaited || governor_observes(governor) || idle_usec < (all_blocked ? BLOCKED_USEC : IDLE_USEC))
        return;

    awaited->batch.exemption = REASON_WAITED_FOR;
    awaited->batch.overdue |= idle_usec >= (all_blocked ? BLOCKED_FOR_GOOD_USEC : IDLE_FOR_GOOD_USEC);
}
