/*
 * The governor turns the measurements of one workload into limits and decisions. It does no I/O.
 *
 * Fill in the samples and call governor_step(). Then apply each `want`, apply the decisions in order, remove
 * the workers that are gone, and step again by `want.step_usec`. A step allocates nothing, so it works when
 * memory has run out.
 */
#pragma once

#include "core/active.h"
#include "core/decision.h"
#include "core/leak/handover.h"
#include "core/overrun.h"
#include "core/policy.h"
#include "core/pressure.h"
#include "core/resize.h"
#include "core/worker.h"

/* The whole workload, measured at every step. */
typedef struct Sample {
    uint64_t now_usec;         /* monotonic, and never 0 */
    uint64_t budget;           /* or UNLIMITED */
    uint64_t outer_limit;      /* what the host and others' limits allow, or 0 if that is unknown */
    uint64_t spike;            /* by how much one process exceeded its present weight since the last step */
    uint64_t used;             /* what the budget limits: RAM that is not cache, including our zram */
    uint64_t weight;           /* anonymous, shared and swapped memory */
    uint64_t shared;           /* the part of the weight that is shared memory or tmpfs */
    uint64_t cache;            /* page cache, which is reclaimable but counts towards memory.max */
    uint64_t stall_usec;       /* PSI's "some" total: time in which a task waited for memory */
    uint64_t refaults;         /* total of file pages that were evicted and read again */
    uint64_t swap_free;        /* 0 without swap */
    uint64_t host_shared;      /* the whole host's shared memory and tmpfs */
    uint64_t host_shortfall;   /* bytes that the host needs back from this workload */
    uint64_t host_page_out;    /* the same, but to be freed only by paging out */
    uint64_t poll_usec;        /* the longest that this back end may go without measuring every worker */
    size_t n_shed;             /* services of it that memgov has stopped for the host */
    uint64_t window_wait_usec; /* until recycle.window opens; 0 while it is open */
    ShortText window_opens;    /* that moment in local time */
    unsigned n_cpus;
    bool stall_alarm; /* the PSI trigger fired since the last step */
    bool partial;     /* only active workers have new samples */
    bool enforced;    /* memory.high works, and crossing it causes a step at once */
    bool paused;      /* by the operator */
    bool watch_only;  /* paused or exiting: measure, but hold and end no worker */

    /* Under `run`: the name of a process that is counted with the leader and is heavier than it, or "". */
    char leader_holder[WORKER_NAME_SIZE];
} Sample;

typedef enum Shortage {
    SHORTAGE_NONE,
    SHORTAGE_NEAR,     /* past, or about to pass, the action threshold; or the host is short */
    SHORTAGE_CRITICAL, /* past THRESHOLD_HOLD: waiting would exceed the budget */
} Shortage;

/* Shares of the budget. */
#define THRESHOLD_UNDER_PRESSURE PERCENT(75) /* replaces THRESHOLD_ACTION under sustained pressure */
#define THRESHOLD_FULL PERCENT(88)           /* too near THRESHOLD_ACTION to wait for a crossing of that */
#define THRESHOLD_ACTION PERCENT(90)         /* remedies start; also used as a share of workers.max */
#define THRESHOLD_HOLD PERCENT(95)           /* growing workers are held, and busy ones recycled */
#define THRESHOLD_FREEZE PERCENT(97)         /* held workers are frozen */
#define THRESHOLD_KILL PERCENT(98)           /* a recycled worker that still grows loses its grace */

/* Without a cgroup, PSI is the host's, so stalls count as the workload's only when it is near its budget. */
static inline bool stalls_are_own(const Sample *sample)
{
    return sample->enforced ||
           sample->used + sample->cache >= share_of(sample->budget, THRESHOLD_UNDER_PRESSURE);
}

/* In a full workload, weight can replace page cache while the charge stays the same, so it must be polled. */
static inline bool sample_is_full(const Sample *sample)
{
    return sample->used + sample->cache >= share_of(sample->budget, THRESHOLD_FULL);
}

typedef struct GovernorWant {
    uint64_t step_usec;        /* the next step is due then */
    uint64_t measure_all_usec; /* the first step from then on must measure every worker */
    uint64_t high;             /* step at once when sample.used and sample.cache together pass this */
    uint64_t max;              /* the workload's hard limit */
} GovernorWant;

/* The hard limits that were in force when a pause began. A restarted daemon puts them back. */
typedef struct PausedLimits {
    uint64_t usec; /* of the pause, or 0 if there is nothing to put back */
    uint64_t max, worker_max;
} PausedLimits;

struct Governor {
    const Policy *policy; /* may be swapped between steps, with governor_set_policy() */
    uint64_t page_size;
    uint32_t jitter_seed; /* differs between hosts, whose workers may have the same PIDs */
    Sample sample;
    GovernorWant want;
    PausedLimits paused_limits;

    Worker **workers; /* in no order; the leader is among them */
    size_t n_workers, workers_capacity;
    ActiveWorkers active;
    Decision *decisions; /* of the last step */
    size_t n_decisions, decisions_capacity;

    /* Worked out at the start of each step. */
    uint64_t n_steps;
    size_t n_leaders;
    Trend trend; /* of sample.used */
    Pressure pressure;
    Shortage shortage;
    uint64_t action_threshold; /* in bytes; lower under sustained pressure */
    uint64_t excess;           /* what must be freed, for the budget or for the host */

    Recycle recycle;
    Relief relief;
    Batch batch;
    Resize resize;
    Reclaim reclaim;
    Continuous continuous;
    Leak leak;
    AutoHigh auto_high;
    Handover *handover; /* for a while after a reload, or NULL */
};

#define WORKERS_EACH(worker, workers, n)            \
    for (Worker **worker##_at = (workers), *worker; \
         worker##_at && worker##_at < (workers) + (n) && (worker = *worker##_at); worker##_at++)

#define WORKER_FOREACH(worker, governor) WORKERS_EACH(worker, (governor)->workers, (governor)->n_workers)

/* Like WORKER_FOREACH, for work that a worker at rest does not need. See core/active.h. */
#define ACTIVE_WORKER_FOREACH(worker, governor) \
    WORKERS_EACH(worker, governor_visited(governor), governor_n_visited(governor))

static inline Worker **governor_visited(const Governor *governor)
{
    return governor->active.step_is_partial ? governor->active.workers : governor->workers;
}

static inline size_t governor_n_visited(const Governor *governor)
{
    return governor->active.step_is_partial ? governor->active.n : governor->n_workers;
}

/* The kernel charges a cgroup for 64 pages at a time, so its figures move in steps of that size. */
static inline uint64_t charge_batches(const Governor *governor, unsigned n)
{
    return governor->page_size * 64 * n;
}

void governor_init(Governor *governor, const Policy *policy);
void governor_done(Governor *governor);
int governor_set_policy(Governor *governor, const Policy *policy);

/* The caller owns the worker, which must be zeroed except for the fields that identify it. */
int governor_add_worker(Governor *governor, Worker *worker);
void governor_remove_worker(Governor *governor, Worker *worker);

void governor_step(Governor *governor);

/* The workload was stopped for `usec`, so move on the deadlines of graces and awaited replacements. */
void governor_extend_deadlines(Governor *governor, uint64_t usec);

/* The rest is for the stages of a step, such as reclaim_step(). */

/* Records a decision, with the worker's (or else the workload's) size and growth filled in. */
Decision *governor_decide(Governor *governor, Action action, Reason reason, Worker *worker);
/* Asks for a step by `usec` that measures the workers with want.watch, or one that measures all workers. */
void governor_step_by(Governor *governor, uint64_t usec);
void governor_measure_all_by(Governor *governor, uint64_t usec);

/* Why memory must be freed: REASON_HOST_SHORT, REASON_PRESSURE or REASON_NEAR_BUDGET. */
Reason governor_shortage_cause(const Governor *governor);

/* The hard limit that a worker is recycled ahead of: workers.max, or its own if that is lower. */
static inline uint64_t worker_max(const Governor *governor, const Worker *worker)
{
    return MIN(governor->policy->workers.max, worker->sample.ceiling ?: UNLIMITED);
}

static inline bool governor_observes(const Governor *governor)
{
    return policy_observes(governor->policy);
}

/* The use at which the workload is killed or failed. Where nothing enforces the budget, that lies beyond it.
 */
static inline uint64_t governor_hard_limit(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    bool is_hard = sample->enforced || governor->policy->workload.over_budget != OVER_BUDGET_WARN;
    return is_hard ? sample->budget : MAX(sample->budget, sample->outer_limit);
}
