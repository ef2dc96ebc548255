#include "cmd/report/history/worker-peaks.h"

#include <limits.h>

#include "base/list.h"

/* Where each worker has a new name, the lightest of those that have exited are forgotten. */
#define VACANT_MAX 64

typedef struct Slot {
    struct Slot *next, *prev;
    uint64_t key; /* of its last worker */
    uint64_t peak, leak_growth, leak_base;
    pid_t number;
    bool is_leader, is_vacant;
    char name[];
} Slot;

static void slot_free(WorkerPeaks *peaks, Slot *slot)
{
    map_remove(&peaks->by_worker, slot->key);
    LIST_REMOVE(peaks->slots, slot);
    peaks->n_slots--;
    peaks->n_vacant -= slot->is_vacant;
    free(slot);
}

void worker_peaks_done(WorkerPeaks *peaks)
{
    LIST_FOREACH(slot, peaks->slots)
        free(slot);
    map_done(&peaks->by_worker);
    *peaks = (WorkerPeaks){ 0 };
}

static size_t worker_name(const Worker *worker, const char **ret)
{
    *ret = worker->unit ?: worker->name;
    return recorded_name_length(*ret);
}

/* A process that runs another program gets another key. */
static uint64_t worker_key(const Worker *worker)
{
    const char *name;
    if (worker->identity != 0)
        return worker->identity;

    size_t length = worker_name(worker, &name);
    return hash_bytes(HASH_SEED, name, length) + (worker->is_leader ? 0 : (uint64_t)worker->pid);
}

/* Returns a vacant slot of that name, or NULL. */
static Slot *slot_find_vacant(WorkerPeaks *peaks, const char *name, size_t length)
{
    Slot *lightest = NULL;
    LIST_FOREACH(slot, peaks->slots) {
        if (!slot->is_vacant)
            continue;
        if (!slot->is_leader && strncmp(slot->name, name, length) == 0 && slot->name[length] == '\0')
            return slot;
        if (!lightest || slot->peak < lightest->peak)
            lightest = slot;
    }
    if (lightest && peaks->n_vacant >= VACANT_MAX)
        slot_free(peaks, lightest);
    return NULL;
}

static Slot *slot_new(WorkerPeaks *peaks, const char *name, size_t length)
{
    Slot *slot = peaks->n_slots < PROFILE_PROCESSES_MAX ? calloc(1, sizeof(Slot) + length + 1) : NULL;
    if (!slot)
        return NULL;

    memcpy(slot->name, name, length);
    slot->number = peaks->last_number = peaks->last_number % INT_MAX + 1;
    LIST_PREPEND(peaks->slots, slot);
    peaks->n_slots++;
    return slot;
}

static Slot *slot_of(WorkerPeaks *peaks, const Worker *worker)
{
    uint64_t key = worker_key(worker);
    Slot *slot = map_get(&peaks->by_worker, key);
    if (slot || worker->sample.weight == 0)
        return slot;

    const char *name;
    size_t length = worker_name(worker, &name);
    slot = peaks->n_vacant > 0 && !worker->is_leader ? slot_find_vacant(peaks, name, length) : NULL;
    if (slot)
        map_remove(&peaks->by_worker, slot->key);
    else
        slot = slot_new(peaks, name, length);
    if (!slot)
        return NULL;

    slot->key = key;
    slot->is_leader = worker->is_leader;
    if (map_put(&peaks->by_worker, key, slot) >= 0)
        return slot;
    slot_free(peaks, slot);
    return NULL;
}

static void slot_set_vacant(WorkerPeaks *peaks, Slot *slot, bool is_vacant)
{
    peaks->n_vacant = peaks->n_vacant - slot->is_vacant + is_vacant;
    slot->is_vacant = is_vacant;
}

static void worker_note(WorkerPeaks *peaks, const Worker *worker)
{
    Slot *slot = slot_of(peaks, worker);
    if (!slot)
        return;

    slot->peak = MAX(slot->peak, worker->sample.weight);
    if (worker->leak.growth > (int64_t)slot->leak_growth) {
        slot->leak_growth = (uint64_t)worker->leak.growth;
        slot->leak_base = worker->leak.base;
    }
    slot_set_vacant(peaks, slot, worker->sample.gone);
}

/* Finds the slots of workers that took another name, or were removed between two steps. */
static void slots_vacate(WorkerPeaks *peaks, const Governor *governor)
{
    LIST_FOREACH(slot, peaks->slots)
        slot_set_vacant(peaks, slot, true);
    WORKER_FOREACH(worker, governor) {
        Slot *slot = map_get(&peaks->by_worker, worker_key(worker));
        if (slot && !worker->sample.gone)
            slot_set_vacant(peaks, slot, false);
    }
}

void worker_peaks_update(WorkerPeaks *peaks, const Governor *governor)
{
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (worker->sample.usec >= peaks->step_usec || worker->sample.gone)
            worker_note(peaks, worker);
    if (peaks->n_slots - peaks->n_vacant > governor->n_workers)
        slots_vacate(peaks, governor);
    peaks->step_usec = governor->sample.now_usec + 1;
}

void worker_peaks_list(const WorkerPeaks *peaks, RecordedProcess *ret)
{
    LIST_FOREACH(slot, peaks->slots)
        *ret++ = (RecordedProcess){
            slot->number, slot->is_leader ? 0 : slot->number, slot->name,
            slot->peak,   .leak_growth = slot->leak_growth,   .leak_base = slot->leak_base
        };
}

void worker_peaks_reset(WorkerPeaks *peaks, const Governor *governor)
{
    slots_vacate(peaks, governor);
    LIST_FOREACH(slot, peaks->slots) {
        slot->peak = slot->leak_growth = 0;
        if (slot->is_vacant)
            slot_free(peaks, slot);
    }
    WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone)
            worker_note(peaks, worker);
}
