/* What each kind of worker has weighed when settled, so that a new one may warm up as far as the others did.
 */
#include "base/map.h"
#include "core/leak/leak-internal.h"

/* Leaves out a unit's instance, and the numbers of replicas. */
static uint64_t name_hash(const Worker *worker)
{
    uint64_t hash = hash_string("");
    for (const char *p = worker->name; *p && *p != '@'; p++)
        if (*p < '0' || *p > '9')
            hash = hash_bytes(hash, p, 1);
    return hash;
}

static bool starts_are_alike(uint32_t a, uint32_t b)
{
    return KIB(MAX(a, b)) <= KIB(MIN(a, b)) * 3 / 2 + MIB(4);
}

uint8_t kind_find(Governor *governor, const Worker *worker)
{
    AutoHigh *auto_high = &governor->auto_high;
    uint64_t hash = name_hash(worker);
    WorkerKind *oldest = auto_high->kinds;

    ARRAY_FOREACH(kind, auto_high->kinds, KINDS_MAX) {
        if (kind->seen_usec > 0 && kind->name_hash == hash &&
            starts_are_alike(kind->start, worker->auto_high.start)) {
            kind->seen_usec = governor->sample.now_usec;
            return (uint8_t)(kind - auto_high->kinds + 1);
        }
        if (kind->seen_usec < oldest->seen_usec)
            oldest = kind;
    }

    /* With every entry in use, the worker goes by its own past alone. */
    if (oldest->seen_usec > 0 && oldest->seen_usec >= auto_high->closed_usec[1])
        return 0;
    *oldest = (WorkerKind){ hash, governor->sample.now_usec, .start = worker->auto_high.start };
    return (uint8_t)(oldest - auto_high->kinds + 1);
}

/* The mean counts, since among thousands the heaviest is a leak that happens to pause. */
void kinds_count(Governor *governor)
{
    uint64_t sums[KINDS_MAX] = { 0 }, counts[KINDS_MAX] = { 0 };
    WorkerKind *kinds = governor->auto_high.kinds;

    WORKER_FOREACH(worker, governor) {
        const AutoHighWorker *state = &worker->auto_high;
        if (state->kind == 0)
            continue;

        size_t i = state->kind - 1U;
        kinds[i].seen_usec = governor->sample.now_usec;
        if (state->settled == 0 || state->left_behind || !worker_is_governable(worker))
            continue;
        sums[i] += state->settled;
        counts[i]++;
        if (restart_loop_trial_succeeds(governor, worker))
            kinds[i].sound = MAX(kinds[i].sound, state->settled);
    }
    for (size_t i = 0; i < KINDS_MAX; i++)
        if (counts[i] > 0)
            kinds[i].sound = MAX(kinds[i].sound, (uint32_t)(sums[i] / counts[i]));
}

void kind_forget(Governor *governor, const Worker *worker)
{
    if (worker->auto_high.kind > 0)
        governor->auto_high.kinds[worker->auto_high.kind - 1].sound = 0;
}
