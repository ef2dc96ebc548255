#include "cmd/ctl/top/history.h"

#include "base/list.h"

#define N_LEVELS 8

struct History {
    History *next, *prev;
    uint64_t key;
    uint64_t bytes[HISTORY_LENGTH]; /* a ring */
    size_t n;                       /* samples added so far */
    bool seen;
};

static uint64_t key_of(const WorkloadStatus *workload, const WorkerStatus *worker)
{
    uint64_t key = hash_string(workload->name);
    return worker ? hash_bytes(key, &worker->pid, sizeof(worker->pid)) : key;
}

static void history_add(Histories *histories, uint64_t key, uint64_t bytes)
{
    History *history = map_get(&histories->by_key, key);
    if (!history) {
        history = calloc(1, sizeof(History));
        if (!history || map_put(&histories->by_key, key, history) < 0) {
            free(history);
            return;
        }
        history->key = key;
        LIST_PREPEND(histories->all, history);
    }
    history->bytes[history->n++ % HISTORY_LENGTH] = bytes;
    history->seen = true;
}

void histories_take(Histories *histories, const Status *status)
{
    ARRAY_FOREACH(workload, status->workloads, status->n_workloads) {
        history_add(histories, key_of(workload, NULL), workload->used);
        ARRAY_FOREACH(worker, workload->workers, workload->n_listed)
            history_add(histories, key_of(workload, worker), worker->weight);
    }

    LIST_FOREACH(history, histories->all) {
        if (history->seen) {
            history->seen = false;
            continue;
        }
        map_remove(&histories->by_key, history->key);
        LIST_REMOVE(histories->all, history);
        free(history);
    }
}

void histories_done(Histories *histories)
{
    histories_take(histories, &(Status){ 0 });
    map_done(&histories->by_key);
}

/* The bytes of a full bar: the limit, or else the larger of the recent peak and the heaviest sibling. */
static uint64_t scale_of(const History *history, const WorkloadStatus *workload, const WorkerStatus *worker)
{
    uint64_t limit = worker ? worker->limit : workload->budget;
    if (limit != UNLIMITED)
        return limit;

    uint64_t scale = worker ? workload->workers[0].weight : 0;
    ARRAY_FOREACH(bytes, history->bytes, HISTORY_LENGTH)
        scale = MAX(scale, *bytes);
    return scale;
}

void sparkline_add(const Histories *histories, const WorkloadStatus *workload, const WorkerStatus *worker,
                   size_t width, Text *out)
{
    static const char *const levels[2][N_LEVELS] = {
        { "_", ".", "-", ":", "=", "+", "*", "#" },
        { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
    };
    const History *history = map_get(&histories->by_key, key_of(workload, worker));
    size_t n = history ? MIN(MIN(history->n, HISTORY_LENGTH), width) : 0;
    text_addf(out, "%*s", (int)(width - n), "");
    if (n == 0)
        return;

    uint64_t step = scale_of(history, workload, worker) / N_LEVELS + 1;
    for (size_t i = history->n - n; i < history->n; i++)
        text_add(out,
                 levels[histories->unicode][MIN(history->bytes[i % HISTORY_LENGTH] / step, N_LEVELS - 1)]);
}
