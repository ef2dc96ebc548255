#include "core/governor.h"

void worker_activate(Governor *governor, Worker *worker)
{
    if (!worker->is_active)
        governor->active.workers[governor->active.n++] = worker;
    worker->is_active = true;
}

void active_remove(Governor *governor, const Worker *worker)
{
    ActiveWorkers *active = &governor->active;
    for (size_t i = active->n; worker->is_active && i-- > 0;) {
        if (active->workers[i] == worker) {
            active->workers[i] = active->workers[--active->n];
            return;
        }
    }
}

void governor_visit_all(Governor *governor)
{
    governor->active.step_is_partial = false;
}

/* A shortage or a pause concerns every worker, and so does the room that each memory.high shares out. */
static bool workload_is_calm(const Governor *governor)
{
    return governor->shortage == SHORTAGE_NONE && governor->recycle.projection.excess == 0 &&
           !governor->reclaim.is_remedy && !governor->sample.watch_only && !governor->sample.enforced;
}

void active_step_begin(Governor *governor)
{
    ActiveWorkers *active = &governor->active;
    active->step_is_partial = governor->sample.partial && active->was_calm && workload_is_calm(governor);
}

/* Whether a stage may have something to do for it before all workers are measured again. */
static bool worker_is_at_rest(const Governor *governor, const Worker *worker)
{
    return !worker->is_leader && !worker->sample.gone && !worker->want.watch && worker->leak.scan_usec == 0 &&
           recycle_worker_is_at_rest(governor, worker);
}

void active_step_end(Governor *governor)
{
    ActiveWorkers *active = &governor->active;
    active->was_calm = workload_is_calm(governor);
    if (active->step_is_partial)
        return;

    active->n = 0;
    WORKER_FOREACH(worker, governor) {
        worker->is_active = false;
        if (!worker_is_at_rest(governor, worker))
            worker_activate(governor, worker);
    }
}
