#include "engine/smaps-scan.h"

#include "linux/file.h"
#include "linux/proc/smaps.h"
#include "sources/tree/tree.h"

/* A whole fleet can turn suspect at once, and a look at a stalled worker can hang. */
#define SCANS_MAX 4
#define PROCESSES_MAX 32

/* What the scans of one worker have shown. */
typedef struct SmapsHistory {
    Mappings first;
    uint64_t first_usec; /* 0 until a look has succeeded */
    uint64_t scan_usec;  /* when the last one began */
    char finding[256];   /* for a record's detail, or "" */
} SmapsHistory;

typedef struct SmapsScan {
    ThreadTask task;
    Worker *worker; /* the loop's alone; NULL once it is gone */
    Pids pids;
    char *cgroup; /* to take the PIDs from, or NULL */
    MappingsParser parser;
    bool succeeded;
} SmapsScan;

typedef struct SmapsScanner {
    Feature feature;
    Map histories; /* of the suspects, by the worker's address */
    SmapsScan *scans[SCANS_MAX];
    size_t cursor;
    char detail[512];
} SmapsScanner;

static void scans_start(SmapsScanner *scanner);

static SmapsScanner *smaps_scanner_of(Feature *feature)
{
    return CONTAINER_OF(feature, SmapsScanner, feature);
}

static SmapsHistory *history_find(const SmapsScanner *scanner, const Worker *worker)
{
    return map_get(&scanner->histories, (uintptr_t)worker);
}

static SmapsHistory *history_open(SmapsScanner *scanner, const Worker *worker)
{
    SmapsHistory *history = history_find(scanner, worker);
    if (history)
        return history;

    history = calloc(1, sizeof(SmapsHistory));
    if (history && map_put(&scanner->histories, (uintptr_t)worker, history) >= 0)
        return history;
    free(history);
    return NULL;
}

static void history_close(SmapsScanner *scanner, const Worker *worker)
{
    free(history_find(scanner, worker));
    map_remove(&scanner->histories, (uintptr_t)worker);
}

static void history_update(SmapsHistory *history, const Mappings *mappings)
{
    Text text = TEXT_FIXED(sizeof(history->finding));
    text_addf(&text, "what grew in %s: ", format_time(history->scan_usec - history->first_usec).text);
    if (history->first_usec == 0 || mappings_describe(&history->first, mappings, &text) == 0) {
        text_clear(&text);
        text_add(&text, "it holds: ");
        if (mappings_describe(NULL, mappings, &text) == 0)
            return;
    }
    string_copy(history->finding, sizeof(history->finding), text_string(&text));

    if (history->first_usec == 0) {
        history->first = *mappings;
        history->first_usec = history->scan_usec;
    }
}

static void scan_free(SmapsScan *scan)
{
    pids_done(&scan->pids);
    free(scan->cgroup);
    free(scan);
}
DEFINE_CLEANUP(SmapsScan, scan_free)

static void scan_work(ThreadTask *task)
{
    SmapsScan *scan = CONTAINER_OF(task, SmapsScan, task);
    if (scan->cgroup && cgroup_pids(scan->cgroup, &scan->pids) < 0)
        return;

    mappings_parser_init(&scan->parser);
    ARRAY_FOREACH(pid, scan->pids.items, MIN(scan->pids.n, PROCESSES_MAX))
        scan->succeeded |= smaps_read(*pid, &scan->parser) >= 0;
}

static void worker_scan_done(Workload *workload, Worker *worker)
{
    if (worker->leak.scan_usec == 0)
        return;

    /* In a large workload, one step is to serve many looks. */
    leak_scan_done(worker);
    workload_wake_by(workload, now_usec() + MSEC(workload->governor.n_workers) / 4);
}

static void scan_done(ThreadTask *task)
{
    _cleanup_(scan_freep) SmapsScan *scan = CONTAINER_OF(task, SmapsScan, task);
    SmapsScanner *scanner = task->owner;
    if (!scanner)
        return;

    ARRAY_FOREACH(slot, scanner->scans, SCANS_MAX)
        if (*slot == scan)
            *slot = NULL;
    if (scan->worker) {
        SmapsHistory *history = history_find(scanner, scan->worker);
        if (history && scan->succeeded)
            history_update(history, mappings_parser_finish(&scan->parser));
        worker_scan_done(scanner->feature.workload, scan->worker);
    }
    scans_start(scanner);
}

static int scan_set_pids(SmapsScan *scan, Member *member)
{
    if (tree_of(member->workload)) {
        LIST_FOREACH(process, branch_of(member)->processes)
            if (pids_add(&scan->pids, process->pid) < 0)
                return -ENOMEM;
        return 0;
    }

    scan->cgroup = strdup(member->group->path);
    return scan->cgroup ? 0 : -ENOMEM;
}

static int scan_start(SmapsScanner *scanner, Worker *worker, SmapsScan **ret)
{
    SmapsHistory *history = history_open(scanner, worker);
    _cleanup_(scan_freep) SmapsScan *scan = history ? calloc(1, sizeof(SmapsScan)) : NULL;
    if (!scan)
        return -ENOMEM;

    history->scan_usec = now_usec();
    scan->task = (ThreadTask){ .work = scan_work, .done = scan_done, .owner = scanner };
    scan->worker = worker;
    int r = scan_set_pids(scan, member_of(worker));
    if (r >= 0)
        r = thread_pool_submit(scanner->feature.workload->engine->threads, &scan->task);
    if (r >= 0)
        *ret = TAKE_PTR(scan);
    return r;
}

/* A worker that is found idle goes at once, so the time to look is while it is being asked. */
static bool worker_may_go_soon(const Policy *policy, const Worker *worker)
{
    return policy->recycle.method != RECYCLE_NONE &&
           (worker->recycle.above_usec > 0 || worker->recycle.deferral == REASON_ASKING ||
            worker->recycle.phase == PHASE_PREPARING);
}

static bool worker_needs_scan(const SmapsScanner *scanner, const Worker *worker)
{
    const Governor *governor = &scanner->feature.workload->governor;
    if (!worker->leak.suspect || worker->sample.gone)
        return false;
    ARRAY_FOREACH(slot, scanner->scans, SCANS_MAX)
        if (*slot && (*slot)->worker == worker)
            return false;

    const SmapsHistory *history = history_find(scanner, worker);
    return !history || worker->leak.scan_usec > governor->sample.now_usec ||
           (worker_may_go_soon(governor->policy, worker) &&
            governor->sample.now_usec > history->scan_usec + governor->leak.period_usec);
}

/* Goes on from where it last stopped, so that all have their turn. */
static void scans_start(SmapsScanner *scanner)
{
    Workload *workload = scanner->feature.workload;
    const Governor *governor = &workload->governor;
    size_t n_left = governor->n_workers;

    ARRAY_FOREACH(slot, scanner->scans, SCANS_MAX) {
        for (; !*slot && n_left > 0; n_left--) {
            scanner->cursor = scanner->cursor + 1 < governor->n_workers ? scanner->cursor + 1 : 0;
            Worker *worker = governor->workers[scanner->cursor];
            if (worker_needs_scan(scanner, worker) && scan_start(scanner, worker, slot) < 0)
                worker_scan_done(workload, worker);
        }
    }
}

static void smaps_scanner_stepped(Feature *feature)
{
    SmapsScanner *scanner = smaps_scanner_of(feature);
    if (scanner->histories.n > 0)
        WORKER_FOREACH(worker, &feature->workload->governor)
            if (!worker->leak.suspect)
                history_close(scanner, worker);
    scans_start(scanner);
}

static void smaps_scanner_decided(Feature *feature, Decision *decision)
{
    SmapsScanner *scanner = smaps_scanner_of(feature);
    if (decision->action != ACTION_LEAK && decision->action != ACTION_RECYCLE)
        return;
    const SmapsHistory *history = history_find(scanner, decision->worker);
    if (!history || !history->finding[0])
        return;

    snprintf(scanner->detail, sizeof(scanner->detail), "%s%s%s", decision->detail ? decision->detail : "",
             decision->detail ? "; " : "", history->finding);
    decision->detail = scanner->detail;
}

static void smaps_scanner_member_gone(Feature *feature, Member *member)
{
    SmapsScanner *scanner = smaps_scanner_of(feature);
    history_close(scanner, &member->worker);
    ARRAY_FOREACH(slot, scanner->scans, SCANS_MAX)
        if (*slot && (*slot)->worker == &member->worker)
            (*slot)->worker = NULL;
}

static void smaps_scanner_free(Feature *feature)
{
    SmapsScanner *scanner = smaps_scanner_of(feature);
    thread_pool_disown(feature->workload->engine->threads, scanner);
    ARRAY_FOREACH(entry, scanner->histories.entries, scanner->histories.capacity)
        free(entry->value);
    map_done(&scanner->histories);
    free(scanner);
}

int smaps_scanner_attach(Workload *workload)
{
    static const FeatureOps ops = {
        .decided = smaps_scanner_decided,
        .stepped = smaps_scanner_stepped,
        .member_gone = smaps_scanner_member_gone,
        .free = smaps_scanner_free,
    };
    SmapsScanner *scanner = calloc(1, sizeof(SmapsScanner));
    if (!scanner)
        return -ENOMEM;

    workload_add_feature(workload, &scanner->feature, &ops);
    workload->governor.leak.scans = true;
    return 0;
}
