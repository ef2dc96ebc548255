#include "core/governor.h"

#define KEEP_USEC MINUTES(5)
#define BIRTH_ERROR_USEC SECONDS(1) /* a process's start is worked out anew, from clock ticks */

struct WorkerPast {
    pid_t pid;
    uint64_t born_usec;
    LeakWorker leak;
    AutoHighWorker auto_high;
};

static int pids_compare(const void *left, const void *right)
{
    const WorkerPast *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

Handover *handover_new(const Governor *governor)
{
    if (governor->auto_high.close_usec == 0)
        return NULL;

    Handover *handover = malloc(sizeof(Handover));
    WorkerPast *workers = calloc(governor->n_workers + 1, sizeof(WorkerPast));
    if (!handover || !workers) {
        free(handover);
        free(workers);
        return NULL;
    }

    *handover = (Handover){ governor->leak, governor->auto_high, workers,
                            .until_usec = governor->sample.now_usec + KEEP_USEC };
    WORKER_FOREACH(worker, governor)
        workers[handover->n_workers++] =
            (WorkerPast){ worker->pid, worker->born_usec, worker->leak, worker->auto_high };
    qsort(workers, handover->n_workers, sizeof(WorkerPast), pids_compare);
    return handover;
}

void handover_free(Handover *handover)
{
    if (handover)
        free(handover->workers);
    free(handover);
}

void handover_give(Governor *governor, Handover *handover)
{
    governor->handover = handover;
    if (handover) {
        governor->leak = handover->leak;
        governor->auto_high = handover->auto_high;
    }
}

void handover_step(Governor *governor)
{
    const Handover *handover = governor->handover;
    if (!handover)
        return;
    if (governor->sample.now_usec >= handover->until_usec || !policy_learns_high(governor->policy)) {
        handover_free(TAKE_PTR(governor->handover));
        return;
    }

    WORKER_FOREACH(worker, governor) {
        if (worker->auto_high.seen_usec > 0 || !worker_is_governable(worker))
            continue;
        const WorkerPast *past = bsearch(&(WorkerPast){ .pid = worker->pid }, handover->workers,
                                         handover->n_workers, sizeof(WorkerPast), pids_compare);
        if (!past || worker->born_usec > past->born_usec + BIRTH_ERROR_USEC)
            continue;
        worker->auto_high = past->auto_high;
        if (governor->leak.period_usec == handover->leak.period_usec)
            worker->leak = past->leak;
    }
}
