#include "engine/reclaim.h"

#include "linux/cgroup/page-out.h"
#include "linux/file.h"

typedef struct Pager Pager;
typedef struct Paging Paging;

/* One page-out under way. It is logged when it ends, with what it came to. */
struct Paging {
    Errand errand;
    Paging *next, *prev;
    Decision decision;
    char name[WORKER_NAME_SIZE];
    uint64_t started_usec;
    bool was_frozen;

    CgroupPath cgroup;
    atomic_bool cancelled;
    uint64_t paged;
    int error;
};

struct Pager {
    Feature feature;
    Paging *pagings;
    bool probed, possible, told;
};

static Pager *pager_of(Feature *feature)
{
    return CONTAINER_OF(feature, Pager, feature);
}

static void paging_work(Errand *errand)
{
    Paging *paging = CONTAINER_OF(errand, Paging, errand);
    paging->error =
        page_out(paging->cgroup.text, paging->decision.amount, &paging->cancelled, &paging->paged);
}

static void paging_report(Workload *workload, Paging *paging)
{
    Decision *decision = &paging->decision;
    if (paging->error < 0 && paging->error != -ENOENT && paging->error != -ENODEV) {
        workload_complain(workload, REASON_FAILED, paging->error, "cannot page out worker %d", decision->pid);
        return;
    }

    if (paging->cancelled)
        decision->detail = decision->worker ? "then it woke" : "then it ended";
    else if (paging->paged < decision->amount / 2)
        decision->detail = "the kernel could not move the rest to swap";
    decision->amount = paging->paged;
    workload_report(workload, decision, NULL);
}

static void paging_done(Errand *errand)
{
    _cleanup_free_ Paging *paging = CONTAINER_OF(errand, Paging, errand);
    Pager *pager = errand->owner;
    if (!pager)
        return;

    LIST_REMOVE(pager->pagings, paging);
    if (paging->decision.worker)
        reclaim_finished(paging->decision.worker, now_usec(), paging->cancelled);
    paging_report(pager->feature.workload, paging);
    workload_wake(pager->feature.workload);
}

static int paging_start(Pager *pager, const Decision *decision)
{
    Worker *worker = decision->worker;
    Paging *paging = malloc(sizeof(Paging));
    if (!paging)
        return -ENOMEM;

    *paging = (Paging){ .errand = { paging_work, paging_done, pager },
                        .decision = *decision,
                        .started_usec = now_usec(),
                        .was_frozen = worker->want.frozen };
    paging->decision.name = paging->name;
    string_copy(paging->name, sizeof(paging->name), worker->name);
    string_copy(paging->cgroup.text, sizeof(paging->cgroup.text), member_of(worker)->group->path);

    int r = errand_start(pager->feature.workload->engine->errands, &paging->errand);
    if (r < 0)
        free(paging);
    else
        LIST_PREPEND(pager->pagings, paging);
    return r;
}

static void pager_sampled(Feature *feature)
{
    Pager *pager = pager_of(feature);
    if (feature->workload->governor.sample.swap_free == 0)
        return;

    WORKER_FOREACH(worker, &feature->workload->governor) {
        const Group *group = member_of(worker)->group;
        if (group && !pager->probed) {
            int r = page_out_probe(group->path);
            pager->possible = r > 0;
            pager->probed = r >= 0;
        }
        worker->reclaim.able = group && pager->possible;
    }

    if (pager->probed && !pager->possible && !pager->told && feature->workload->policy->reclaim.enabled &&
        feature->workload->governor.shortage != SHORTAGE_NONE) {
        workload_complain(feature->workload, REASON_FAILED, 0,
                          "cannot page out idle workers first, as there is no writable memory.reclaim "
                          "(it takes Linux 5.19); the kernel swaps as it sees fit");
        pager->told = true;
    }
}

static void pager_decided(Feature *feature, Decision *decision)
{
    Workload *workload = feature->workload;
    if (decision->action != ACTION_RECLAIM || governor_observes(&workload->governor))
        return;

    int r = decision->worker->reclaim.able ? paging_start(pager_of(feature), decision) : 0;
    if (r < 0) {
        reclaim_finished(decision->worker, now_usec(), false);
        workload_complain(workload, REASON_FAILED, r, "cannot page out worker %d", decision->pid);
    }
    decision->reason = REASON_NONE;
}

static bool paging_is_wanted(const Paging *paging, const Governor *governor)
{
    const Worker *worker = paging->decision.worker;
    if (!worker || governor->sample.hands_off || worker->recycle.phase != PHASE_RUNNING)
        return false;
    return paging->was_frozen ? worker->want.frozen : worker->reclaim.active_usec <= paging->started_usec;
}

static void pager_stepped(Feature *feature)
{
    Pager *pager = pager_of(feature);
    Governor *governor = &feature->workload->governor;
    LIST_FOREACH(paging, pager->pagings)
        if (!paging_is_wanted(paging, governor))
            paging->cancelled = true;
}

static void pager_member_gone(Feature *feature, Member *member)
{
    Pager *pager = pager_of(feature);

    /* Its cgroup will serve another worker. */
    LIST_FOREACH(paging, pager->pagings) {
        if (paging->decision.worker == &member->worker) {
            paging->decision.worker = NULL;
            paging->cancelled = true;
        }
    }
}

static void pager_free(Feature *feature)
{
    Pager *pager = pager_of(feature);
    WORKER_FOREACH(worker, &feature->workload->governor)
        pager_member_gone(feature, member_of(worker));
    errands_disown(feature->workload->engine->errands, pager);
    free(pager);
}

int pager_attach(Workload *workload)
{
    static const FeatureOps ops = {
        .sampled = pager_sampled,
        .decided = pager_decided,
        .stepped = pager_stepped,
        .member_gone = pager_member_gone,
        .free = pager_free,
    };

    Pager *pager = calloc(1, sizeof(Pager));
    if (!pager)
        return -ENOMEM;
    workload_add_feature(workload, &pager->feature, &ops);
    return 0;
}
