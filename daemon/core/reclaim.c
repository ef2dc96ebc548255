/*
 * Left alone, the kernel pages out only once the budget is full, makes whoever allocates do the work, and
 * takes from all workers alike, their program text included. Here the idle go first, and earlier.
 */
#include "core/governor.h"

/* Paging out takes time, so it starts this long before the memory is needed. */
#define LEAD_USEC SECONDS(2)
/* Idleness must be known by the time it matters. */
#define LINE_WATCH PERCENT(50)
/* An idle runtime still runs its timers. */
#define IDLE_CPU_SHARE PERCENT(5)
#define CPU_WINDOW_USEC MSEC(250)

/* A new worker that waits for its first request only looks idle. Its grace is the shorter of these. */
#define GRACE_USEC SECONDS(3)
#define GRACE_IDLES 3
/* A shorter pause may be a part of its start. */
#define STARTED_IDLE_USEC SECONDS(1)
/* One that waits for the disk uses little CPU too, but its charge rises by more than the kernel's batches. */
#define READING_MIN MIB(1)
#define WORTH_PAGING MIB(4)
#define BATCH_SHARE PERCENT(10)
#define PENDING_MAX 2
#define PATIENCE_MAX 6
#define FORGIVE_USEC MINUTES(1)
/* For a worker whose pages would not go, because they are locked or the swap is not for it. */
#define REST_USEC MINUTES(1)

#define FILES_SHARE PERCENT(15)
#define FILES_USEC MINUTES(1)
#define FILES_REFAULTS 64

/* The gap between these keeps swap that is nearly full from coming and going. */
#define SWAP_GONE_BELOW MIB(1)
#define SWAP_BACK_FROM MIB(16)

static void swap_follow(Governor *governor)
{
    Reclaim *reclaim = &governor->reclaim;
    uint64_t least = reclaim->swap == SWAP_STATE_EXHAUSTED ? SWAP_BACK_FROM : SWAP_GONE_BELOW;
    SwapState state = governor->sample.swap_free >= least ? SWAP_STATE_AVAILABLE : SWAP_STATE_EXHAUSTED;

    if (state != reclaim->swap && reclaim->swap != SWAP_STATE_UNKNOWN) {
        Decision *decision = governor_decide(governor, ACTION_WARN, REASON_SWAP_CHANGED, NULL);
        bool available = state == SWAP_STATE_AVAILABLE;
        decision->amount = available ? governor->sample.swap_free : 0;
        if (available)
            decision->detail = "swap has become available";
        else if (governor->policy->workload.swap == SWAP_FILE)
            decision->detail = "swap is gone or full, so nothing can be paged out; raise workload.swap_size";
        else
            decision->detail = "swap is gone or full, so nothing can be paged out";
    }
    reclaim->swap = state;
}

/* Files that are read again and again need room too, and `used` leaves them out. */
static uint64_t line_find(Governor *governor)
{
    Reclaim *reclaim = &governor->reclaim;
    const Sample *sample = &governor->sample;
    if (reclaim->refaults > 0 && sample->refaults >= reclaim->refaults + FILES_REFAULTS)
        reclaim->files_until_usec = sample->now_usec + FILES_USEC;
    reclaim->refaults = MAX(sample->refaults, 1);

    if (sample->now_usec >= reclaim->files_until_usec)
        return governor->action_threshold;
    return MIN(governor->action_threshold, share_of(sample->budget, THRESHOLD_ACTION - FILES_SHARE));
}

static uint64_t worker_pageable(const Worker *worker)
{
    /* A frozen job is paged out by the stage that froze it, which knows when it is needed again. */
    if (!worker->reclaim.able || !worker_is_governable(worker) || worker->want.frozen ||
        worker->recycle.phase != PHASE_RUNNING)
        return 0;

    /* What it held before it was adopted is charged elsewhere, and out of reach. */
    uint64_t bytes = MIN(worker->sample.resident, worker->sample.charged);
    return bytes >= WORTH_PAGING ? bytes : 0;
}

static void activity_follow(Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    const WorkerSample *sample = &worker->sample;
    uint64_t elapsed_usec = less_by(sample->usec, state->seen_usec);

    worker->want.cpu = true;
    if (state->seen_usec > 0 && elapsed_usec < CPU_WINDOW_USEC)
        return;

    /* Weight also moves without the worker: as huge pages are made, and while it is being paged out. */
    uint64_t spent_usec = distance(sample->cpu_usec, state->cpu_usec);
    bool grew = worker->trend.grew_usec > state->seen_usec && spent_usec > 0 && state->pending == 0;
    bool read = sample->charged >= state->charged + READING_MIN && spent_usec > 0;
    if (state->seen_usec == 0 || grew || read || spent_usec > share_of(elapsed_usec, IDLE_CPU_SHARE))
        state->active_usec = sample->usec;
    state->seen_usec = sample->usec;
    state->cpu_usec = sample->cpu_usec;
    state->charged = sample->charged;
}

static uint64_t worker_idle_usec(const Worker *worker)
{
    return less_by(worker->reclaim.seen_usec, worker->reclaim.active_usec);
}

/* One that woke soon after it was paged out must be idle for longer each time. */
static bool worker_is_idle(const Governor *governor, const Worker *worker)
{
    const ReclaimWorker *state = &worker->reclaim;
    uint64_t idle_usec = MIN(governor->policy->reclaim.idle_usec, NEVER >> PATIENCE_MAX);
    return state->seen_usec > 0 && worker_idle_usec(worker) >= idle_usec << state->patience &&
           governor->sample.now_usec >= worker->born_usec + MIN(GRACE_USEC, GRACE_IDLES * idle_usec) &&
           governor->sample.now_usec >= state->rest_until_usec;
}

/* The first sample after a page-out tells how it went. */
static void outcome_judge(const Governor *governor, Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    if (state->finished_usec == 0 || worker->sample.usec <= state->finished_usec)
        return;

    if (less_by(state->resident_before, worker->sample.resident) < state->pending / 4)
        state->rest_until_usec = governor->sample.now_usec + REST_USEC;
    state->pending = state->finished_usec = 0;
}

static void patience_adjust(Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    if (state->paged_usec == 0 || state->active_usec <= state->paged_usec)
        return;

    bool soon = state->active_usec - state->paged_usec < FORGIVE_USEC;
    state->patience = soon ? MIN(state->patience + 1, PATIENCE_MAX) : 0;
    state->paged_usec = 0;
}

static Worker *idlest_find(const Governor *governor)
{
    Worker *best = NULL;
    WORKER_FOREACH(worker, governor)
        if (worker->reclaim.pending == 0 && worker_pageable(worker) > 0 && worker_is_idle(governor, worker) &&
            (!best || worker_idle_usec(worker) > worker_idle_usec(best)))
            best = worker;
    return best;
}

static void idle_page_out(Governor *governor, uint64_t wanted)
{
    uint64_t swap_free = governor->sample.swap_free;
    unsigned n_pending = 0;
    WORKER_FOREACH(worker, governor) {
        wanted = less_by(wanted, worker->reclaim.pending);
        swap_free = less_by(swap_free, worker->reclaim.pending);
        n_pending += worker->reclaim.pending > 0;
    }

    /* Much more than is wanted would leave RAM unused, and much less would take many rounds. */
    uint64_t least = MAX(share_of(governor->sample.budget, BATCH_SHARE), WORTH_PAGING);
    for (Worker *worker; wanted > 0 && n_pending < PENDING_MAX && swap_free >= WORTH_PAGING &&
                         (worker = idlest_find(governor));
         n_pending++) {
        Decision *decision = governor_decide(governor, ACTION_RECLAIM, REASON_IDLE, worker);
        decision->amount = MIN(MIN(worker_pageable(worker), swap_free), MAX(wanted, least));
        decision->usec = worker_idle_usec(worker);
        decision->routine = true;
        wanted = less_by(wanted, decision->amount);
        swap_free -= decision->amount;

        if (governor_observes(governor)) {
            worker->reclaim.rest_until_usec = governor->sample.now_usec + REST_USEC;
            continue;
        }
        worker->reclaim.pending = decision->amount;
        worker->reclaim.resident_before = worker->sample.resident;
    }
}

static uint64_t idle_total(const Governor *governor)
{
    uint64_t idle = 0;
    WORKER_FOREACH(worker, governor)
        if (worker_is_idle(governor, worker))
            idle += worker_pageable(worker);
    return idle;
}

static bool worker_is_starting(const Governor *governor, const Worker *worker)
{
    return worker_is_governable(worker) && !worker->reclaim.has_idled &&
           governor->sample.now_usec <
               more_by(worker->born_usec, governor->policy->reclaim.start_deadline_usec);
}

/* Those that wake, if only to collect garbage, would otherwise crowd out one that has a deadline to meet. */
static bool worker_gives_way(const Governor *governor, const Worker *worker, bool one_starts)
{
    return worker_is_governable(worker) &&
           (worker_is_idle(governor, worker) || (one_starts && worker->reclaim.has_idled));
}

static void favours_grant(Governor *governor)
{
    bool one_starts = false, one_gives_way = false;
    WORKER_FOREACH(worker, governor)
        one_starts |= worker_is_starting(governor, worker);
    WORKER_FOREACH(worker, governor)
        one_gives_way |= worker_gives_way(governor, worker, one_starts) && worker_pageable(worker) > 0;

    /* Protecting some helps only while the kernel has somebody else to take from. */
    if (!one_gives_way)
        return;
    WORKER_FOREACH(worker, governor) {
        worker->want.memory_low = !worker->want.frozen && !worker_gives_way(governor, worker, one_starts);
        /* One that is to be recycled must not look idle for want of CPU time, nor be slow to leave. */
        bool is_due =
            worker->recycle.cause != REASON_NONE && governor->policy->recycle.method != RECYCLE_NONE;
        worker->want.cpu_weight_high = one_starts && (worker->want.memory_low || is_due);
    }
}

static bool reclaim_is_possible(const Governor *governor)
{
    if (!governor->policy->reclaim.enabled || governor->sample.watch_only ||
        governor->reclaim.swap != SWAP_STATE_AVAILABLE)
        return false;
    WORKER_FOREACH(worker, governor)
        if (worker->reclaim.able && worker_is_governable(worker))
            return true;
    return false;
}

void reclaim_step(Governor *governor)
{
    const Sample *sample = &governor->sample;
    swap_follow(governor);

    uint64_t expected =
        more_by(sample->used, MIN(trend_gain(&governor->trend, LEAD_USEC), sample->budget / 5));
    uint64_t wanted = MAX(less_by(expected, line_find(governor)), governor->excess);
    bool watching =
        (wanted > 0 || expected >= share_of(sample->budget, LINE_WATCH)) && reclaim_is_possible(governor);

    WORKER_FOREACH(worker, governor) {
        outcome_judge(governor, worker);
        worker->want.memory_low = worker->want.cpu_weight_high = false;
        worker->want.watch |= worker->reclaim.pending > 0;
        if (watching && worker_is_governable(worker))
            activity_follow(worker);
        else
            worker->reclaim.seen_usec = 0;
        patience_adjust(worker);
        worker->reclaim.has_idled |= worker_idle_usec(worker) >= STARTED_IDLE_USEC &&
                                     worker->limits.held_usec == 0 && worker_is_idle(governor, worker);
    }
    governor->reclaim.is_remedy = watching && wanted > 0;
    if (!governor->reclaim.is_remedy)
        return;

    idle_page_out(governor, wanted);
    if (!governor_observes(governor))
        favours_grant(governor);
    governor_measure_all_by(governor, sample->now_usec + MAX(CPU_WINDOW_USEC, MSEC(governor->n_workers)));

    /* No work need be lost for memory that can be paged out, unless the budget cannot wait for that. */
    uint64_t idle = idle_total(governor);
    if (governor->shortage != SHORTAGE_CRITICAL)
        governor->excess = less_by(governor->excess, MIN(idle, sample->swap_free));
}

void reclaim_finished(Worker *worker, uint64_t now_usec, bool cancelled)
{
    ReclaimWorker *state = &worker->reclaim;
    if (state->pending == 0)
        return;

    state->paged_usec = now_usec;
    state->finished_usec = cancelled ? 0 : now_usec;
    state->pending = cancelled ? 0 : state->pending;
}
