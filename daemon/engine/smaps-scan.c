#include "engine/smaps-scan.h"

#include "engine/workload.h"
#include "linux/file.h"
#include "linux/proc/smaps.h"

#define PROCESSES_MAX 32

/* What the scans of one worker have shown. */
typedef struct SmapsHistory {
    Mappings first;
    uint64_t first_usec; /* 0 until a scan has succeeded */
    uint64_t scan_usec;  /* when the last one began */
    char finding[256];   /* for a record's detail, or "" */
} SmapsHistory;

struct SmapsScan {
    ThreadTask task;
    Worker *worker; /* not for the thread to use; NULL once the worker is gone */
    Pids pids;
    MappingsParser parser;
    bool succeeded;
};

static void scans_start(Workload *workload);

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
    free(scan);
}
DEFINE_CLEANUP(SmapsScan, scan_free)

static void scan_work(ThreadTask *task)
{
    SmapsScan *scan = CONTAINER_OF(task, SmapsScan, task);
    mappings_parser_init(&scan->parser);
    ARRAY_FOREACH(pid, scan->pids.items, MIN(scan->pids.n, PROCESSES_MAX))
        scan->succeeded |= smaps_read(*pid, &scan->parser) >= 0;
}

static void worker_scan_done(Workload *workload, Worker *worker)
{
    if (worker->leak.scan_usec == 0)
        return;

    /* In a large workload, wait a little so that one step handles many finished scans. */
    leak_scan_done(worker);
    workload_wake_by(workload, now_usec() + MSEC(workload->governor.n_workers) / 4);
}

static void scan_done(ThreadTask *task)
{
    _cleanup_(scan_freep) SmapsScan *scan = CONTAINER_OF(task, SmapsScan, task);
    Workload *workload = task->owner;
    if (!workload)
        return;

    SmapsScanner *scanner = &workload->scanner;
    ARRAY_FOREACH(slot, scanner->scans, SMAPS_SCANS_MAX)
        if (*slot == scan)
            *slot = NULL;
    if (scan->worker) {
        SmapsHistory *history = history_find(scanner, scan->worker);
        if (history && scan->succeeded)
            history_update(history, mappings_parser_finish(&scan->parser));
        worker_scan_done(workload, scan->worker);
    }
    scans_start(workload);
}

static int scan_start(Workload *workload, Worker *worker, SmapsScan **ret)
{
    SmapsHistory *history = history_open(&workload->scanner, worker);
    _cleanup_(scan_freep) SmapsScan *scan = history ? calloc(1, sizeof(SmapsScan)) : NULL;
    if (!scan)
        return -ENOMEM;

    history->scan_usec = now_usec();
    scan->task = (ThreadTask){ .work = scan_work, .done = scan_done, .owner = workload };
    scan->worker = worker;
    int r = workload->source->member_pids(member_of(worker), &scan->pids);
    if (r >= 0)
        r = thread_pool_submit(workload->engine->threads, &scan->task);
    if (r >= 0)
        *ret = TAKE_PTR(scan);
    return r;
}

/* A worker is recycled as soon as it is found idle, so it must be scanned before that check ends. */
static bool worker_recycle_is_near(const Policy *policy, const Worker *worker)
{
    return policy->recycle.method != RECYCLE_NONE &&
           (worker->recycle.above_usec > 0 || worker->recycle.deferral == REASON_ASKING ||
            worker->recycle.phase == PHASE_PREPARING);
}

static bool worker_needs_scan(const Workload *workload, const Worker *worker)
{
    const SmapsScanner *scanner = &workload->scanner;
    const Governor *governor = &workload->governor;
    if (!worker->leak.suspect || worker->sample.gone)
        return false;
    ARRAY_FOREACH(slot, scanner->scans, SMAPS_SCANS_MAX)
        if (*slot && (*slot)->worker == worker)
            return false;

    const SmapsHistory *history = history_find(scanner, worker);
    return !history || worker->leak.scan_usec > governor->sample.now_usec ||
           (worker_recycle_is_near(governor->policy, worker) &&
            governor->sample.now_usec > history->scan_usec + governor->leak.period_usec);
}

/* Goes through the workers round-robin, so that every one is scanned in time. */
static void scans_start(Workload *workload)
{
    SmapsScanner *scanner = &workload->scanner;
    const Governor *governor = &workload->governor;
    size_t n_left = governor->n_workers;

    ARRAY_FOREACH(slot, scanner->scans, SMAPS_SCANS_MAX) {
        for (; !*slot && n_left > 0; n_left--) {
            scanner->cursor = scanner->cursor + 1 < governor->n_workers ? scanner->cursor + 1 : 0;
            Worker *worker = governor->workers[scanner->cursor];
            if (worker_needs_scan(workload, worker) && scan_start(workload, worker, slot) < 0)
                worker_scan_done(workload, worker);
        }
    }
}

void smaps_scanner_step(Workload *workload)
{
    SmapsScanner *scanner = &workload->scanner;
    bool any_needs_scan = false;
    ACTIVE_WORKER_FOREACH(worker, &workload->governor) {
        if (scanner->histories.n > 0 && !worker->leak.suspect)
            history_close(scanner, worker);
        any_needs_scan |= worker_needs_scan(workload, worker);
    }
    if (any_needs_scan)
        scans_start(workload);
}

void smaps_scanner_annotate(Workload *workload, Decision *decision)
{
    SmapsScanner *scanner = &workload->scanner;
    if (decision->action != ACTION_LEAK && decision->action != ACTION_RECYCLE)
        return;
    const SmapsHistory *history = history_find(scanner, decision->worker);
    if (!history || !history->finding[0])
        return;

    snprintf(scanner->detail, sizeof(scanner->detail), "%s%s%s", decision->detail ? decision->detail : "",
             decision->detail ? "; " : "", history->finding);
    decision->detail = scanner->detail;
}

void smaps_scanner_forget(Workload *workload, const Worker *worker)
{
    SmapsScanner *scanner = &workload->scanner;
    history_close(scanner, worker);
    ARRAY_FOREACH(slot, scanner->scans, SMAPS_SCANS_MAX)
        if (*slot && (*slot)->worker == worker)
            (*slot)->worker = NULL;
}

void smaps_scanner_done(Workload *workload)
{
    map_done(&workload->scanner.histories);
}
