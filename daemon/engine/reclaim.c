#include "engine/reclaim.h"

#include "engine/workload.h"
#include "linux/cgroup/page-out.h"
#include "linux/file.h"

struct PageOut {
    ThreadTask task;
    PageOut *next, *prev;
    Decision decision;
    char name[WORKER_NAME_SIZE];
    uint64_t started_usec;
    bool was_frozen;

    CgroupPath cgroup;
    atomic_bool cancelled;
    uint64_t paged;
    int error;
};

static void page_out_work(ThreadTask *task)
{
    PageOut *request = CONTAINER_OF(task, PageOut, task);
    request->error =
        page_out(request->cgroup.text, request->decision.amount, &request->cancelled, &request->paged);
}

static void page_out_report(Workload *workload, PageOut *request)
{
    Decision *decision = &request->decision;
    if (request->error < 0 && request->error != -ENOENT && request->error != -ENODEV) {
        workload_warn_ratelimited(workload, REASON_FAILED, request->error, "cannot page out worker %d",
                                  decision->pid);
        return;
    }

    if (request->cancelled)
        decision->detail = decision->worker ? "then it woke" : "then it ended";
    else if (request->paged < decision->amount / 2)
        decision->detail = "the kernel could not move the rest to swap";
    decision->amount = request->paged;
    workload_report(workload, decision, NULL);
}

static void page_out_done(ThreadTask *task)
{
    _cleanup_free_ PageOut *request = CONTAINER_OF(task, PageOut, task);
    Workload *workload = task->owner;
    if (!workload)
        return;

    LIST_REMOVE(workload->reclaimer.page_outs, request);
    if (request->decision.worker)
        reclaim_finished(request->decision.worker, now_usec(), request->cancelled);
    page_out_report(workload, request);
    workload_wake(workload);
}

static int page_out_start(Workload *workload, const Decision *decision)
{
    Worker *worker = decision->worker;
    PageOut *request = malloc(sizeof(PageOut));
    if (!request)
        return -ENOMEM;

    *request = (PageOut){ .task = { page_out_work, page_out_done, workload },
                          .decision = *decision,
                          .started_usec = now_usec(),
                          .was_frozen = worker->want.frozen };
    request->decision.name = request->name;
    string_copy(request->name, sizeof(request->name), worker->name);
    string_copy(request->cgroup.text, sizeof(request->cgroup.text), member_of(worker)->group->path);

    int r = thread_pool_submit(workload->engine->threads, &request->task);
    if (r < 0)
        free(request);
    else
        LIST_PREPEND(workload->reclaimer.page_outs, request);
    return r;
}

void reclaimer_sample(Workload *workload)
{
    Reclaimer *reclaimer = &workload->reclaimer;
    if (workload->governor.sample.swap_free == 0)
        return;

    WORKER_FOREACH(worker, &workload->governor) {
        const CgroupStat *group = member_of(worker)->group;
        if (group && !reclaimer->probed) {
            int r = page_out_probe(group->path);
            reclaimer->possible = r > 0;
            reclaimer->probed = r >= 0;
        }
        worker->reclaim.able = group && reclaimer->possible;
    }

    if (reclaimer->probed && !reclaimer->possible && !reclaimer->logged &&
        workload->policy->reclaim.enabled && workload->governor.shortage != SHORTAGE_NONE) {
        workload_warn_ratelimited(
            workload, REASON_FAILED, 0,
            "cannot page out idle workers first, as there is no writable memory.reclaim "
            "(it takes Linux 5.19); the kernel swaps as it sees fit");
        reclaimer->logged = true;
    }
}

void reclaimer_start(Workload *workload, const Decision *decision)
{
    int r = decision->worker->reclaim.able ? page_out_start(workload, decision) : 0;
    if (r < 0) {
        reclaim_finished(decision->worker, now_usec(), false);
        workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot page out worker %d", decision->pid);
    }
}

static bool page_out_is_wanted(const PageOut *request, const Governor *governor)
{
    const Worker *worker = request->decision.worker;
    if (!worker || governor->sample.watch_only || worker->recycle.phase != PHASE_RUNNING)
        return false;
    return request->was_frozen ? worker->want.frozen : worker->reclaim.active_usec <= request->started_usec;
}

void reclaimer_review(Workload *workload)
{
    LIST_FOREACH(request, workload->reclaimer.page_outs)
        if (!page_out_is_wanted(request, &workload->governor))
            request->cancelled = true;
}

/* The worker's cgroup will be used for another, which must not be paged out in its place. */
void reclaimer_forget(Workload *workload, const Worker *worker)
{
    LIST_FOREACH(request, workload->reclaimer.page_outs) {
        if (request->decision.worker == worker) {
            request->decision.worker = NULL;
            request->cancelled = true;
        }
    }
}
