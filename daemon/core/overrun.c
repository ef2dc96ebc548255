#include "core/governor.h"

/* A killed worker frees its memory within moments. If it hangs in the kernel instead, the next one goes. */
#define EXIT_USEC SECONDS(5)

void overrun_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (governor->policy->workload.over_budget != OVER_BUDGET_KILL || sample->enforced ||
        sample->watch_only || governor_observes(governor) || sample->used <= sample->budget)
        return;

    Worker *heaviest = NULL;
    WORKER_FOREACH(worker, governor) {
        if (worker->sample.gone || worker->is_protected)
            continue;
        if (worker->batch.preempted ||
            (worker->overrun_usec > 0 && sample->now_usec < worker->overrun_usec + EXIT_USEC))
            return;
        if (worker->overrun_usec == 0 && (!heaviest || worker->sample.resident > heaviest->sample.resident))
            heaviest = worker;
    }
    if (!heaviest)
        return;

    Decision *decision = governor_decide(governor, ACTION_KILL, REASON_OVER_BUDGET, heaviest);
    decision->limit = sample->budget;
    if (heaviest->is_leader && sample->leader_holder[0])
        decision->name = sample->leader_holder;
    heaviest->overrun_usec = sample->now_usec;
}
