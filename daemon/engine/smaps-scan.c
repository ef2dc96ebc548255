#include "engine/smaps-scan.h"

#include "engine/dossier.h"
#include "linux/file.h"
#include "linux/proc/smaps.h"
#include "sources/tree/tree.h"

/* A whole fleet can turn suspect at once, and a look at a stalled worker can hang. */
#define LOOKS_MOST 4
#define PROCESSES_MOST 32

typedef struct Look {
    Errand errand;
    Worker *worker; /* the loop's alone; NULL once it is gone */
    Pids pids;
    char *cgroup; /* to take the PIDs from, or NULL */
    MappingsParser parser;
    bool succeeded;
} Look;

typedef struct Inspector {
    Feature feature;
    Map dossiers; /* of the suspects, by the worker's address */
    Look *looks[LOOKS_MOST];
    size_t cursor;
    char detail[512];
} Inspector;

static void looks_start(Inspector *inspector);

static Inspector *inspector_of(Feature *feature)
{
    return CONTAINER_OF(feature, Inspector, feature);
}

static Dossier *dossier_find(const Inspector *inspector, const Worker *worker)
{
    return map_get(&inspector->dossiers, (uintptr_t)worker);
}

static Dossier *dossier_open(Inspector *inspector, const Worker *worker)
{
    Dossier *dossier = dossier_find(inspector, worker);
    if (dossier)
        return dossier;

    dossier = calloc(1, sizeof(Dossier));
    if (dossier && map_put(&inspector->dossiers, (uintptr_t)worker, dossier) >= 0)
        return dossier;
    free(dossier);
    return NULL;
}

static void dossier_close(Inspector *inspector, const Worker *worker)
{
    free(dossier_find(inspector, worker));
    map_remove(&inspector->dossiers, (uintptr_t)worker);
}

static void look_free(Look *look)
{
    pids_done(&look->pids);
    free(look->cgroup);
    free(look);
}
DEFINE_CLEANUP(Look, look_free)

static void look_work(Errand *errand)
{
    Look *look = CONTAINER_OF(errand, Look, errand);
    if (look->cgroup && cgroup_pids(look->cgroup, &look->pids) < 0)
        return;

    mappings_parser_init(&look->parser);
    ARRAY_FOREACH(pid, look->pids.items, MIN(look->pids.n, PROCESSES_MOST))
        look->succeeded |= smaps_read(*pid, &look->parser) >= 0;
}

static void worker_looked(Workload *workload, Worker *worker)
{
    if (worker->leak.look_usec == 0)
        return;

    /* In a large workload, one step is to serve many looks. */
    leak_looked(worker);
    workload_wake_by(workload, now_usec() + MSEC(workload->governor.n_workers) / 4);
}

static void look_done(Errand *errand)
{
    _cleanup_(look_freep) Look *look = CONTAINER_OF(errand, Look, errand);
    Inspector *inspector = errand->owner;
    if (!inspector)
        return;

    ARRAY_FOREACH(slot, inspector->looks, LOOKS_MOST)
        if (*slot == look)
            *slot = NULL;
    if (look->worker) {
        Dossier *dossier = dossier_find(inspector, look->worker);
        if (dossier && look->succeeded)
            dossier_update(dossier, mappings_parser_finish(&look->parser));
        worker_looked(inspector->feature.workload, look->worker);
    }
    looks_start(inspector);
}

static int look_aim(Look *look, Member *member)
{
    if (tree_of(member->workload)) {
        LIST_FOREACH(process, branch_of(member)->processes)
            if (pids_add(&look->pids, process->pid) < 0)
                return -ENOMEM;
        return 0;
    }

    look->cgroup = strdup(member->group->path);
    return look->cgroup ? 0 : -ENOMEM;
}

static int look_start(Inspector *inspector, Worker *worker, Look **ret)
{
    Dossier *dossier = dossier_open(inspector, worker);
    _cleanup_(look_freep) Look *look = dossier ? calloc(1, sizeof(Look)) : NULL;
    if (!look)
        return -ENOMEM;

    dossier->look_usec = now_usec();
    look->errand = (Errand){ .work = look_work, .done = look_done, .owner = inspector };
    look->worker = worker;
    int r = look_aim(look, member_of(worker));
    if (r >= 0)
        r = errand_start(inspector->feature.workload->engine->errands, &look->errand);
    if (r >= 0)
        *ret = TAKE_PTR(look);
    return r;
}

/* A worker that is found idle goes at once, so the time to look is while it is being asked. */
static bool worker_may_go_soon(const Policy *policy, const Worker *worker)
{
    return policy->recycle.method != RECYCLE_NONE &&
           (worker->recycle.above_usec > 0 || worker->recycle.spared == REASON_ASKING ||
            worker->recycle.phase == PHASE_PREPARING);
}

static bool worker_needs_look(const Inspector *inspector, const Worker *worker)
{
    const Governor *governor = &inspector->feature.workload->governor;
    if (!worker->leak.suspect || worker->sample.gone)
        return false;
    ARRAY_FOREACH(slot, inspector->looks, LOOKS_MOST)
        if (*slot && (*slot)->worker == worker)
            return false;

    const Dossier *dossier = dossier_find(inspector, worker);
    return !dossier || worker->leak.look_usec > governor->sample.now_usec ||
           (worker_may_go_soon(governor->policy, worker) &&
            governor->sample.now_usec > dossier->look_usec + governor->leak.period_usec);
}

/* Goes on from where it last stopped, so that all have their turn. */
static void looks_start(Inspector *inspector)
{
    Workload *workload = inspector->feature.workload;
    const Governor *governor = &workload->governor;
    size_t n_left = governor->n_workers;

    ARRAY_FOREACH(slot, inspector->looks, LOOKS_MOST) {
        for (; !*slot && n_left > 0; n_left--) {
            inspector->cursor = inspector->cursor + 1 < governor->n_workers ? inspector->cursor + 1 : 0;
            Worker *worker = governor->workers[inspector->cursor];
            if (worker_needs_look(inspector, worker) && look_start(inspector, worker, slot) < 0)
                worker_looked(workload, worker);
        }
    }
}

static void inspector_stepped(Feature *feature)
{
    Inspector *inspector = inspector_of(feature);
    if (inspector->dossiers.n > 0)
        WORKER_FOREACH(worker, &feature->workload->governor)
            if (!worker->leak.suspect)
                dossier_close(inspector, worker);
    looks_start(inspector);
}

static void inspector_decided(Feature *feature, Decision *decision)
{
    Inspector *inspector = inspector_of(feature);
    if (decision->action != ACTION_LEAK && decision->action != ACTION_RECYCLE)
        return;
    const Dossier *dossier = dossier_find(inspector, decision->worker);
    if (!dossier || !dossier->finding[0])
        return;

    snprintf(inspector->detail, sizeof(inspector->detail), "%s%s%s", decision->detail ? decision->detail : "",
             decision->detail ? "; " : "", dossier->finding);
    decision->detail = inspector->detail;
}

static void inspector_member_gone(Feature *feature, Member *member)
{
    Inspector *inspector = inspector_of(feature);
    dossier_close(inspector, &member->worker);
    ARRAY_FOREACH(slot, inspector->looks, LOOKS_MOST)
        if (*slot && (*slot)->worker == &member->worker)
            (*slot)->worker = NULL;
}

static void inspector_free(Feature *feature)
{
    Inspector *inspector = inspector_of(feature);
    errands_disown(feature->workload->engine->errands, inspector);
    ARRAY_FOREACH(entry, inspector->dossiers.entries, inspector->dossiers.capacity)
        free(entry->value);
    map_done(&inspector->dossiers);
    free(inspector);
}

int inspector_attach(Workload *workload)
{
    static const FeatureOps ops = {
        .decided = inspector_decided,
        .stepped = inspector_stepped,
        .member_gone = inspector_member_gone,
        .free = inspector_free,
    };
    Inspector *inspector = calloc(1, sizeof(Inspector));
    if (!inspector)
        return -ENOMEM;

    workload_add_feature(workload, &inspector->feature, &ops);
    workload->governor.leak.looks = true;
    return 0;
}
