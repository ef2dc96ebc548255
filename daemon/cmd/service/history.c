#include "cmd/service/history.h"

#include <systemd/sd-id128.h>

#include "base/json.h"
#include "cmd/report/history/history-files.h"
#include "linux/file.h"
#include "linux/own-memory.h"

/* A disk that hangs must not keep the daemon from restoring its workloads' limits. */
#define FINISH_WAIT_USEC SECONDS(3)
#define PROBLEM_KEY "history.size"

typedef struct Recorder {
    Feature feature;
    History *history;
    WorkloadHistory workload;
} Recorder;

typedef struct StoreTask {
    ThreadTask task;
    HistoryTail tail;
    HistoryLimits limits;
    int result;
    char data[];
} StoreTask;

static Clocks clocks_read(void)
{
    return (Clocks){ now_usec(), wall_clock_usec() };
}

static HistoryWriter *writer_now(History *history)
{
    history_writer_advance(&history->writer, clocks_read());
    return &history->writer;
}

static void history_stored(History *history, size_t length, int result)
{
    history_writer_stored(writer_now(history), length, result);
    if (!history->writer.failing) {
        problems_remove(&history->engine->problems, REASON_FAILED, PROBLEM_KEY);
        return;
    }

    Text message = TEXT_FIXED(256);
    text_addf(&message,
              "cannot write the history to " HISTORY_DIRECTORY ", so only its peaks are kept, in memory: %s",
              strerror(-result));
    engine_raise(
        history->engine,
        &(Problem){ REASON_FAILED, PROBLEM_KEY, .minor = true, .message = message.data,
                    .fix = "make room there and let root write, or set history.size = off in memgov.conf" });
}

static void store_work(ThreadTask *task)
{
    StoreTask *store = CONTAINER_OF(task, StoreTask, task);
    store->result = history_files_append(HISTORY_DIRECTORY, &store->tail, store->limits, wall_clock_usec());
}

static void store_done(ThreadTask *task)
{
    StoreTask *store = CONTAINER_OF(task, StoreTask, task);
    History *history = task->owner;
    if (history) {
        history->is_storing = false;
        history_stored(history, store->tail.length, store->result);
    }
    free(store);
    own_memory_trim();
}

static void history_store(History *history)
{
    HistoryTail tail = history_writer_tail(&history->writer);
    if (history->is_storing || tail.length == 0)
        return;

    StoreTask *store = malloc(sizeof(StoreTask) + tail.length);
    if (!store)
        return;
    *store = (StoreTask){ { .work = store_work, .done = store_done, .owner = history },
                          tail,
                          .limits = history->writer.limits };
    store->tail.data = memcpy(store->data, tail.data, tail.length);

    history->is_storing = thread_pool_submit(history->engine->threads, &store->task) >= 0;
    if (!history->is_storing)
        free(store);
}

static void on_stepped(Feature *feature, _unused_ const Governor *governor)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);
    History *history = recorder->history;

    history_add_step(writer_now(history), &recorder->workload);
    if (history_writer_is_due(&history->writer))
        history_store(history);
}

static void on_logged(Feature *feature, const Event *event)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);
    if (event->decision->reason != REASON_RELOADED && event->decision->reason != REASON_LEFT_BEHIND)
        history_add_event(writer_now(recorder->history), &recorder->workload, event->decision);
}

static void on_free(Feature *feature)
{
    Recorder *recorder = CONTAINER_OF(feature, Recorder, feature);
    history_remove_workload(writer_now(recorder->history), &recorder->workload);
    free(recorder);
}

static const FeatureOps recorder_ops = { .stepped = on_stepped, .logged = on_logged, .free = on_free };

static void recorders_attach(History *history)
{
    LIST_FOREACH(workload, history->engine->workloads) {
        Recorder *recorder = workload_find_feature(workload, &recorder_ops) ? NULL : malloc(sizeof(Recorder));
        if (!recorder)
            continue;

        recorder->history = history;
        history_add_workload(writer_now(history), &recorder->workload, &workload->governor);
        workload_add_feature(workload, &recorder->feature, &recorder_ops);
    }
}

static void recorders_detach(History *history)
{
    LIST_FOREACH(workload, history->engine->workloads) {
        Feature *feature = workload_find_feature(workload, &recorder_ops);
        if (feature) {
            LIST_REMOVE(workload->features, feature);
            on_free(feature);
        }
    }
}

static void history_end(History *history)
{
    recorders_detach(history);
    thread_pool_disown(history->engine->threads, history);
    problems_remove(&history->engine->problems, REASON_FAILED, PROBLEM_KEY);
    history_writer_done(&history->writer);
    *history = (History){ 0 };
}

/* JSON's numbers are exact up to 53 bits. */
static uint64_t file_id_make(void)
{
    sd_id128_t random = { 0 };
    return (sd_id128_randomize(&random) < 0 ? wall_clock_usec() : random.qwords[1]) >> 12;
}

void history_configure(History *history, Engine *engine, const HostConfig *config)
{
    HistoryLimits limits = { config->history.size, config->history.keep_usec };
    if (limits.size == 0) {
        if (history->engine)
            history_end(history);
        return;
    }

    if (!history->engine)
        history_writer_init(&history->writer, limits, file_id_make(), clocks_read());
    history->engine = engine;
    history->writer.limits = limits;
    recorders_attach(history);
}

void history_finish(History *history)
{
    if (!history->engine)
        return;

    recorders_detach(history);
    history->writer.failing = false;
    for (uint64_t deadline = now_usec() + FINISH_WAIT_USEC;
         !history->writer.failing && now_usec() < deadline;) {
        history_store(history);
        if (!history->is_storing || sd_event_run(history->engine->event, less_by(deadline, now_usec())) < 0)
            break;
    }
    history_end(history);
}

void history_add_tail(void *userdata, Text *reply)
{
    History *history = userdata;
    if (!history->engine)
        return;

    _cleanup_(text_done) Text lines = { 0 };
    HistoryTail tail = history_writer_tail(&history->writer);
    history_writer_preview(writer_now(history), &lines);
    json_add_unsigned(reply, "file", tail.file_id);
    json_add_unsigned(reply, "offset", tail.offset);
    json_add_string(reply, "lines", text_string(&lines));
    reply->cut |= lines.cut;
}
