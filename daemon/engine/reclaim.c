#include "engine/reclaim.h"

#include "linux/cgroup/page-out.h"
#include "linux/file.h"

typedef struct Reclaimer Reclaimer;
typedef struct PageOut PageOut;

/* One page-out under way. It is logged when it ends, with what it came to. */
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

struct Reclaimer {
    Feature feature;
    PageOut *page_outs;
    bool probed, possible, logged;
};

static Reclaimer *reclaimer_of(Feature *feature)
{
    return CONTAINER_OF(feature, Reclaimer, feature);
}

static void page_out_work(ThreadTask *task)
{
    PageOut *page_out_task = CONTAINER_OF(task, PageOut, task);
    page_out_task->error = page_out(page_out_task->cgroup.text, page_out_task->decision.amount,
                                    &page_out_task->cancelled, &page_out_task->paged);
}

static void page_out_report(Workload *workload, PageOut *page_out_task)
{
    Decision *decision = &page_out_task->decision;
    if (page_out_task->error < 0 && page_out_task->error != -ENOENT && page_out_task->error != -ENODEV) {
        workload_warn_ratelimited(workload, REASON_FAILED, page_out_task->error, "cannot page out worker %d",
                                  decision->pid);
        return;
    }

    if (page_out_task->cancelled)
        decision->detail = decision->worker ? "then it woke" : "then it ended";
    else if (page_out_task->paged < decision->amount / 2)
        decision->detail = "the kernel could not move the rest to swap";
    decision->amount = page_out_task->paged;
    workload_report(workload, decision, NULL);
}

static void page_out_done(ThreadTask *task)
{
    _cleanup_free_ PageOut *page_out_task = CONTAINER_OF(task, PageOut, task);
    Reclaimer *reclaimer = task->owner;
    if (!reclaimer)
        return;

    LIST_REMOVE(reclaimer->page_outs, page_out_task);
    if (page_out_task->decision.worker)
        reclaim_finished(page_out_task->decision.worker, now_usec(), page_out_task->cancelled);
    page_out_report(reclaimer->feature.workload, page_out_task);
    workload_wake(reclaimer->feature.workload);
}

static int page_out_start(Reclaimer *reclaimer, const Decision *decision)
{
    Worker *worker = decision->worker;
    PageOut *page_out_task = malloc(sizeof(PageOut));
    if (!page_out_task)
        return -ENOMEM;

    *page_out_task = (PageOut){ .task = { page_out_work, page_out_done, reclaimer },
                                .decision = *decision,
                                .started_usec = now_usec(),
                                .was_frozen = worker->want.frozen };
    page_out_task->decision.name = page_out_task->name;
    string_copy(page_out_task->name, sizeof(page_out_task->name), worker->name);
    string_copy(page_out_task->cgroup.text, sizeof(page_out_task->cgroup.text),
                member_of(worker)->group->path);

    int r = thread_pool_submit(reclaimer->feature.workload->engine->threads, &page_out_task->task);
    if (r < 0)
        free(page_out_task);
    else
        LIST_PREPEND(reclaimer->page_outs, page_out_task);
    return r;
}

static void reclaimer_sampled(Feature *feature)
{
    Reclaimer *reclaimer = reclaimer_of(feature);
    if (feature->workload->governor.sample.swap_free == 0)
        return;

    WORKER_FOREACH(worker, &feature->workload->governor) {
        const CgroupStat *group = member_of(worker)->group;
        if (group && !reclaimer->probed) {
            int r = page_out_probe(group->path);
            reclaimer->possible = r > 0;
            reclaimer->probed = r >= 0;
        }
        worker->reclaim.able = group && reclaimer->possible;
    }

    if (reclaimer->probed && !reclaimer->possible && !reclaimer->logged &&
        feature->workload->policy->reclaim.enabled && feature->workload->governor.shortage != SHORTAGE_NONE) {
        workload_warn_ratelimited(
            feature->workload, REASON_FAILED, 0,
            "cannot page out idle workers first, as there is no writable memory.reclaim "
            "(it takes Linux 5.19); the kernel swaps as it sees fit");
        reclaimer->logged = true;
    }
}

static void reclaimer_decided(Feature *feature, Decision *decision)
{
    Workload *workload = feature->workload;
    if (decision->action != ACTION_RECLAIM || governor_observes(&workload->governor))
        return;

    int r = decision->worker->reclaim.able ? page_out_start(reclaimer_of(feature), decision) : 0;
    if (r < 0) {
        reclaim_finished(decision->worker, now_usec(), false);
        workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot page out worker %d", decision->pid);
    }
    decision->reason = REASON_NONE;
}

static bool page_out_is_wanted(const PageOut *page_out_task, const Governor *governor)
{
    const Worker *worker = page_out_task->decision.worker;
    if (!worker || governor->sample.watch_only || worker->recycle.phase != PHASE_RUNNING)
        return false;
    return page_out_task->was_frozen ? worker->want.frozen
                                     : worker->reclaim.active_usec <= page_out_task->started_usec;
}

static void reclaimer_stepped(Feature *feature)
{
    Reclaimer *reclaimer = reclaimer_of(feature);
    Governor *governor = &feature->workload->governor;
    LIST_FOREACH(page_out_task, reclaimer->page_outs)
        if (!page_out_is_wanted(page_out_task, governor))
            page_out_task->cancelled = true;
}

static void reclaimer_member_gone(Feature *feature, Member *member)
{
    Reclaimer *reclaimer = reclaimer_of(feature);

    /* Its cgroup will serve another worker. */
    LIST_FOREACH(page_out_task, reclaimer->page_outs) {
        if (page_out_task->decision.worker == &member->worker) {
            page_out_task->decision.worker = NULL;
            page_out_task->cancelled = true;
        }
    }
}

static void reclaimer_free(Feature *feature)
{
    Reclaimer *reclaimer = reclaimer_of(feature);
    WORKER_FOREACH(worker, &feature->workload->governor)
        reclaimer_member_gone(feature, member_of(worker));
    thread_pool_disown(feature->workload->engine->threads, reclaimer);
    free(reclaimer);
}

int reclaimer_attach(Workload *workload)
{
    static const FeatureOps ops = {
        .sampled = reclaimer_sampled,
        .decided = reclaimer_decided,
        .stepped = reclaimer_stepped,
        .member_gone = reclaimer_member_gone,
        .free = reclaimer_free,
    };

    Reclaimer *reclaimer = calloc(1, sizeof(Reclaimer));
    if (!reclaimer)
        return -ENOMEM;
    workload_add_feature(workload, &reclaimer->feature, &ops);
    return 0;
}
