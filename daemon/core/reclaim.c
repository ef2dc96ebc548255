/*
 * By itself, the kernel pages out only once the budget is full, stalls the allocating process to do so, and
 * takes from all workers alike, program text included. This stage pages out earlier, and idle workers first.
 */
#include "core/governor.h"

#define LEAD_USEC SECONDS(2)         /* paging out is slow, so it starts this long before it is needed */
#define THRESHOLD_WATCH PERCENT(50)  /* of the budget: track idleness from here, to know it in time */
#define IDLE_CPU_SHARE PERCENT(5)    /* not zero, since an idle runtime still runs its timers */
#define CPU_WINDOW_USEC MSEC(250)    /* long enough to span many clock ticks */
#define STARTED_IDLE_USEC SECONDS(1) /* a shorter pause may be part of a worker's start */
#define READING_MIN_BATCHES 4        /* a charge that rises this much, with little CPU, means disk reads */

/* A new worker that awaits its first request only seems idle, so it is left for the shorter of these. */
#define GRACE_USEC SECONDS(3)
#define GRACE_IDLES 3 /* times reclaim.idle_usec */

#define WORTH_PAGING MIB(4)       /* a smaller page-out frees too little to be worth starting */
#define BATCH_SHARE PERCENT(10)   /* of the budget: the least to ask for, so that few rounds are needed */
#define PENDING_MAX 2             /* page-outs at a time, since they compete for the swap device */
#define WOKE_SOON_USEC MINUTES(1) /* a worker that wakes sooner was paged out in vain */
#define DOUBLINGS_MAX 6           /* so the idle time required grows at most 64-fold */
#define RETRY_USEC MINUTES(1)     /* after pages stayed in RAM: they are locked, or may not use swap */

#define FILES_REFAULTS 64       /* this many refaults between two steps show that the cache is too small */
#define FILES_SHARE PERCENT(15) /* then this much more of the budget is kept free for it */
#define FILES_USEC MINUTES(1)   /* for this long */

/* Hysteresis, so that nearly full swap is not reported as gone and back over and over. */
#define SWAP_GONE_BELOW MIB(1)
#define SWAP_BACK_FROM MIB(16)

static void swap_follow(Governor *governor)
{
    Reclaim *reclaim = &governor->reclaim;
    uint64_t min = reclaim->swap == SWAP_STATE_EXHAUSTED ? SWAP_BACK_FROM : SWAP_GONE_BELOW;
    SwapState state = governor->sample.swap_free >= min ? SWAP_STATE_AVAILABLE : SWAP_STATE_EXHAUSTED;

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

/* The use above which to page out. It is lower while files refault, since `used` leaves out the cache. */
static uint64_t threshold_find(Governor *governor)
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
    /* jobs/freeze.c pages out frozen jobs, since it knows when they will run again. */
    if (!worker->reclaim.able || !worker_is_governable(worker) || worker->want.frozen ||
        worker->recycle.phase != PHASE_RUNNING)
        return 0;

    /* Memory from before its adoption is charged to another cgroup, where memory.reclaim cannot reach it. */
    uint64_t bytes = MIN(worker->sample.resident, worker->sample.charged);
    return bytes >= WORTH_PAGING ? bytes : 0;
}

static void activity_follow(const Governor *governor, Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    const WorkerSample *sample = &worker->sample;
    uint64_t elapsed_usec = less_by(sample->usec, state->seen_usec);

    worker->want.cpu = true;
    if (state->seen_usec > 0 && elapsed_usec < CPU_WINDOW_USEC)
        return;

    /* Growth counts as work only with CPU time: khugepaged and our own page-outs change the weight too. */
    uint64_t spent_usec = distance(sample->cpu_usec, state->cpu_usec);
    bool grew = worker->trend.grew_usec > state->seen_usec && spent_usec > 0 && state->pending == 0;
    bool read =
        sample->charged >= state->charged + charge_batches(governor, READING_MIN_BATCHES) && spent_usec > 0;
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

/* A worker that woke soon after it was paged out must be idle twice as long the next time. */
static bool worker_is_idle(const Governor *governor, const Worker *worker)
{
    const ReclaimWorker *state = &worker->reclaim;
    uint64_t idle_usec = MIN(governor->policy->reclaim.idle_usec, NEVER >> DOUBLINGS_MAX);
    return state->seen_usec > 0 && worker_idle_usec(worker) >= idle_usec << state->n_doublings &&
           governor->sample.now_usec >= worker->born_usec + MIN(GRACE_USEC, GRACE_IDLES * idle_usec) &&
           governor->sample.now_usec >= state->rest_until_usec;
}

/* If the first sample after a page-out shows that less than a quarter left RAM, do not retry for a while. */
static void outcome_check(const Governor *governor, Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    if (state->finished_usec == 0 || worker->sample.usec <= state->finished_usec)
        return;

    if (less_by(state->resident_before, worker->sample.resident) < state->pending / 4)
        state->rest_until_usec = governor->sample.now_usec + RETRY_USEC;
    state->pending = state->finished_usec = 0;
}

static void doublings_adjust(Worker *worker)
{
    ReclaimWorker *state = &worker->reclaim;
    if (state->paged_usec == 0 || state->active_usec <= state->paged_usec)
        return;

    bool soon = state->active_usec - state->paged_usec < WOKE_SOON_USEC;
    state->n_doublings = soon ? MIN(state->n_doublings + 1, DOUBLINGS_MAX) : 0;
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

    uint64_t min = MAX(share_of(governor->sample.budget, BATCH_SHARE), WORTH_PAGING);
    for (Worker *worker; wanted > 0 && n_pending < PENDING_MAX && swap_free >= WORTH_PAGING &&
                         (worker = idlest_find(governor));
         n_pending++) {
        Decision *decision = governor_decide(governor, ACTION_RECLAIM, REASON_IDLE, worker);
        decision->amount = MIN(MIN(worker_pageable(worker), swap_free), MAX(wanted, min));
        decision->usec = worker_idle_usec(worker);
        decision->routine = true;
        if (governor->sample.host_page_out > 0)
            decision->detail = "the host is short of memory";
        wanted = less_by(wanted, decision->amount);
        swap_free -= decision->amount;

        if (governor_observes(governor)) {
            worker->reclaim.rest_until_usec = governor->sample.now_usec + RETRY_USEC;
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

/* While a worker is starting against a deadline, all that have started yield to it, even if they wake. */
static bool worker_yields(const Governor *governor, const Worker *worker, bool any_starting)
{
    return worker_is_governable(worker) &&
           (worker_is_idle(governor, worker) || (any_starting && worker->reclaim.has_idled));
}

static void priorities_set(Governor *governor)
{
    bool any_starting = false, any_yields = false;
    WORKER_FOREACH(worker, governor)
        any_starting |= worker_is_starting(governor, worker);
    WORKER_FOREACH(worker, governor)
        any_yields |= worker_yields(governor, worker, any_starting) && worker_pageable(worker) > 0;

    /* memory.low helps only while the kernel has another worker to reclaim from. */
    if (!any_yields)
        return;
    WORKER_FOREACH(worker, governor) {
        worker->want.memory_low = !worker->want.frozen && !worker_yields(governor, worker, any_starting);
        /* A worker due for recycling needs CPU too, or it would seem idle, and be slow to exit. */
        bool is_due =
            worker->recycle.cause != REASON_NONE && governor->policy->recycle.method != RECYCLE_NONE;
        worker->want.cpu_weight_high = any_starting && (worker->want.memory_low || is_due);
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
    uint64_t wanted = MAX(less_by(expected, threshold_find(governor)), governor->excess);
    wanted = MAX(wanted, sample->host_page_out);
    bool watching = (wanted > 0 || expected >= share_of(sample->budget, THRESHOLD_WATCH)) &&
                    reclaim_is_possible(governor);

    ACTIVE_WORKER_FOREACH(worker, governor) {
        outcome_check(governor, worker);
        worker->want.memory_low = policy_is_protected(governor->policy);
        worker->want.cpu_weight_high = false;
        worker->want.watch |= worker->reclaim.pending > 0;
        if (watching && worker_is_governable(worker))
            activity_follow(governor, worker);
        else
            worker->reclaim.seen_usec = 0;
        doublings_adjust(worker);
        worker->reclaim.has_idled |= worker_idle_usec(worker) >= STARTED_IDLE_USEC &&
                                     worker->limits.held_usec == 0 && worker_is_idle(governor, worker);
    }
    governor->reclaim.is_remedy = watching && wanted > 0;
    if (!governor->reclaim.is_remedy)
        return;

    governor_visit_all(governor);
    idle_page_out(governor, wanted);
    if (!governor_observes(governor))
        priorities_set(governor);
    governor_measure_all_by(governor, sample->now_usec + MAX(CPU_WINDOW_USEC, MSEC(governor->n_workers)));

    /* Do not throttle or recycle for memory that can be paged out, unless the budget cannot wait. */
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
