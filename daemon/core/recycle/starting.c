/*
 * Tells when a new worker has finished starting, from its weight and its CPU time. One that loads its code
 * or data grows, or works harder than the siblings that serve.
 */
#include "core/recycle/recycle-internal.h"

#define SETTLED_USEC SECONDS(1)    /* a weight that has not risen for this long has settled */
#define START_MAX_USEC SECONDS(30) /* an older worker has started, whatever it does */
#define CPU_ONLY_USEC SECONDS(5)   /* work that adds no weight for this long is taken for serving */
#define LEADER_START_USEC MSEC(250)
#define GROWS_USEC SECONDS(10)    /* with no new peak for this long, a rise is only a fluctuation */
#define SLEEP_MAX_USEC SECONDS(5) /* how long a start may sleep, as while it connects to a database */
#define LOOK_USEC MSEC(300)       /* long enough for a start's last work to end, and for requests to show */
#define CPU_WINDOW_USEC MSEC(100)
#define CPU_IDLE_SHARE PERCENT(5) /* not zero, since an idle runtime still runs its timers */
#define CALM_MAX_USEC MSEC(500)
#define SIBLINGS_MAX 8 /* how many are measured for comparison */

static uint64_t level_usec(const Worker *worker)
{
    return less_by(worker->sample.usec, worker->recycle.settling.level_usec);
}

void settling_take_sample(Governor *governor, Worker *worker)
{
    Settling *settling = &worker->recycle.settling;
    uint64_t weight = worker->sample.weight;

    /* What a leader loads before its first fork, or just as it forks, is part of its start. */
    bool restarts = settling->level_usec == 0 || governor->n_workers == governor->n_leaders ||
                    (worker->is_leader && worker_age(governor, worker) < LEADER_START_USEC);
    settling->lowest_weight = restarts ? weight : MIN(settling->lowest_weight, weight);

    /* Only a new peak counts, since the weight of a worker that serves goes up and down. */
    if (settling->level_usec == 0 || weight > settling->level + settling->level / 32 + KIB(256)) {
        settling->level = weight;
        settling->level_usec = worker->sample.usec;
    }
    if (settling->settled_weight > 0 || worker->is_leader || governor->policy->recycle.method == RECYCLE_NONE)
        return;

    if (level_usec(worker) >= SETTLED_USEC) {
        settling->settled_weight = MAX(MAX(weight, settling->level), 1);
    } else if (worker_age(governor, worker) < START_MAX_USEC) {
        worker->want.watch = true;
        governor_step_by(governor, governor->sample.now_usec + SETTLED_USEC / 2);
    }
}

bool settling_grows(const Worker *worker)
{
    return level_usec(worker) < GROWS_USEC && trend_flat_usec(&worker->trend) < SETTLED_USEC &&
           trend_gain(&worker->trend, SECONDS(1)) > 0;
}

/* Keeps the worker's share of a CPU up to date, for as long as it is called at every step. */
static const CpuUse *cpu_follow(Governor *governor, Worker *worker)
{
    CpuUse *cpu = &worker->recycle.cpu_use;
    const WorkerSample *sample = &worker->sample;
    uint64_t elapsed = less_by(sample->usec, cpu->mark_usec);
    worker->want.cpu = worker->want.watch = true;
    worker_activate(governor, worker);
    if (cpu->asked_step == governor->n_steps)
        return cpu;

    if (cpu->asked_step == 0 || cpu->asked_step + 1 != governor->n_steps) {
        /* This sample's CPU time is stale, since want.cpu was not set for it. */
        *cpu = (CpuUse){ 0 };
    } else if (cpu->mark_usec == 0 || elapsed >= CPU_WINDOW_USEC) {
        cpu->known = cpu->mark_usec > 0;
        cpu->share = cpu->known ? less_by(sample->cpu_usec, cpu->mark) * PERCENT(100) / elapsed : 0;
        cpu->used_usec = cpu->share > 0 ? cpu->mark_usec : cpu->used_usec;
        cpu->mark_usec = sample->usec;
        cpu->mark = sample->cpu_usec;
    }
    cpu->asked_step = governor->n_steps;
    return cpu;
}

/* The most CPU that a worker is taken to use for serving. With no sibling to compare, any amount. */
static uint64_t serving_share(Governor *governor)
{
    uint64_t sum = 0, n = 0;
    WORKER_FOREACH(worker, governor) {
        if (worker_is_running(worker) && !worker->recycle.starting) {
            sum += cpu_follow(governor, worker)->share;
            if (++n == SIBLINGS_MAX)
                break;
        }
    }
    return n > 0 ? sum / n * 3 / 2 + CPU_IDLE_SHARE : UNLIMITED;
}

/* The only worker that is too old to be starting, if it is due to be recycled; or NULL. */
static Worker *last_started_find(const Governor *governor)
{
    Worker *last = NULL;
    WORKER_FOREACH(worker, governor) {
        if (!worker_is_running(worker) || worker_age(governor, worker) < SLEEP_MAX_USEC)
            continue;
        if (last || worker->recycle.cause == REASON_NONE)
            return NULL;
        last = worker;
    }
    return last;
}

static uint64_t active_usec(const Worker *worker)
{
    return MAX(worker->recycle.cpu_use.used_usec, worker->trend.grew_usec);
}

/*
 * A start that sleeps looks like an idle worker, unless there are requests and it takes none. That is weak
 * evidence, so it delays only the recycle that could leave nobody serving.
 */
static bool new_worker_may_sleep(Governor *governor, const Replacement *replacement)
{
    const Worker *worker = replacement->new_worker;
    Worker *last = worker->identity == 0 ? last_started_find(governor) : NULL;
    if (!last || worker_age(governor, worker) >= SLEEP_MAX_USEC)
        return false;

    cpu_follow(governor, last);
    uint64_t now = governor->sample.now_usec;
    uint64_t calm_usec = MAX(replacement->worked_usec, worker->born_usec) + LOOK_USEC;
    return now < calm_usec || (active_usec(worker) < calm_usec && now < active_usec(last) + SETTLED_USEC);
}

uint64_t starting_target(const Governor *governor, const Worker *old_worker)
{
    /* One that never settled has leaked from its start, so most of its weight was not loaded. */
    uint64_t settled = old_worker->recycle.settling.settled_weight;
    uint64_t weight = settled > 0 ? settled : old_worker->sample.weight / 4;
    uint64_t last = old_worker->identity == 0 ? governor->recycle.started_weight : 0;
    return share_of(last > 0 ? MIN(weight, last) : weight, PERCENT(90));
}

/* A worker that leaks from its start looks as if it were still loading, but must not hold up its own recycle.
 */
static bool new_worker_is_due(const Governor *governor, const Replacement *replacement)
{
    const Worker *worker = replacement->new_worker;
    return worker->recycle.phase != PHASE_RUNNING || worker->recycle.requested ||
           worker->sample.weight > MIN(recycle_high(governor, worker),
                                       share_of(worker_max(governor, worker), THRESHOLD_ACTION)) ||
           (replacement->restart_loop.was_growing && governor->excess > 0 &&
            worker->sample.weight > replacement->target_weight);
}

bool starting_is_over(Governor *governor, Replacement *replacement)
{
    Worker *worker = replacement->new_worker;
    uint64_t now = governor->sample.now_usec;
    if (worker_age(governor, worker) >= START_MAX_USEC || governor->recycle.projection.cannot_wait ||
        new_worker_is_due(governor, replacement))
        return true;

    const CpuUse *cpu = cpu_follow(governor, worker);
    bool works = cpu->share > serving_share(governor) && level_usec(worker) < CPU_ONLY_USEC;
    bool is_light = worker->sample.weight < replacement->target_weight;
    if (works)
        replacement->worked_usec = now;

    /* On a busy host a process may get no CPU for a moment, so a long start needs a longer calm to end. */
    uint64_t calm_usec = MIN(less_by(replacement->worked_usec, worker->born_usec) / 4, CALM_MAX_USEC);
    if (new_worker_may_sleep(governor, replacement) || !cpu->known || works ||
        now < replacement->worked_usec + calm_usec || (is_light && level_usec(worker) < SETTLED_USEC)) {
        governor_step_by(governor, now + (cpu->mark_usec == 0 ? MSEC(10) : CPU_WINDOW_USEC));
        return false;
    }

    if (level_usec(worker) >= SETTLED_USEC)
        governor->recycle.started_weight = worker->sample.weight;
    return true;
}
