/* Forecasts when a leak will reach a limit, and chooses the leaking workers to recycle early. */
#include "core/leak/leak-internal.h"

#define GOLDEN_SHARE 6181U         /* 61.81%: multiples of the golden ratio spread evenly over a range */
#define LEAD_SHARE_MIN PERCENT(20) /* of leak.horizon, so that every worker has time to become idle */
#define WEIGHT_CLASSES 64          /* buckets in the histogram of heaviest_choose() */

static uint64_t time_to_gain(uint64_t bytes, uint64_t growth)
{
    return (uint64_t)MIN((double)bytes / (double)growth * (double)MINUTES(1), 1e18);
}

uint64_t leak_own_limit(const Governor *governor, const Worker *worker)
{
    if (!worker_is_governable(worker))
        return UNLIMITED;
    return MIN(recycle_high(governor, worker), share_of(worker_max(governor, worker), THRESHOLD_ACTION));
}

static LeakForecast own_forecast(const Governor *governor, const Worker *worker)
{
    uint64_t high = recycle_high_nominal(governor, worker),
             limit = MIN(high, leak_own_limit(governor, worker));
    if (limit == UNLIMITED || !worker_is_governable(worker) || worker->leak.growth == 0)
        return (LeakForecast){ .usec = NEVER };

    return (LeakForecast){
        .usec = time_to_gain(less_by(limit, worker->sample.weight), (uint64_t)worker->leak.growth),
        .limit = limit == high ? limit : worker_max(governor, worker),
    };
}

/* When all leaks together will bring the workload to THRESHOLD_ACTION. */
static LeakForecast budget_forecast(const Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (sample->budget == UNLIMITED || governor->leak.growth == 0)
        return (LeakForecast){ .usec = NEVER };

    uint64_t room = less_by(share_of(sample->budget, THRESHOLD_ACTION), sample->used);
    return (LeakForecast){ .usec = time_to_gain(room, governor->leak.growth), .limit = sample->budget };
}

LeakForecast leak_forecast(const Governor *governor, const Worker *worker)
{
    LeakForecast own = own_forecast(governor, worker), shared = budget_forecast(governor);
    return worker->leak.growth > 0 && shared.usec < own.usec ? shared : own;
}

void leak_stagger(Governor *governor, Worker *worker)
{
    unsigned place = governor->leak.n_verdicts++ % PERCENT(100) * GOLDEN_SHARE % PERCENT(100);
    unsigned share = PERCENT(100) - (unsigned)share_of(PERCENT(100) - LEAD_SHARE_MIN, place);

    /* If the worker's limit is nearer than the horizon, spread over the time that is left. */
    worker->leak.lead_usec =
        share_of(MIN(governor->policy->leak.horizon_usec, own_forecast(governor, worker).usec), share);
}

static bool worker_can_be_chosen(const Worker *worker)
{
    return worker->leak.growth > 0 && !worker->leak.chosen && worker_is_governable(worker) &&
           worker->recycle.phase == PHASE_RUNNING;
}

static void worker_choose(Governor *governor, Worker *worker)
{
    worker->leak.chosen = true;
    leak_await_scan(governor, worker);
}

void leak_choose_anew(Worker *worker)
{
    worker->leak.due = worker->leak.chosen = false;
}

static uint64_t worker_leaked(const Worker *worker)
{
    return less_by(worker->sample.weight, worker->leak.base);
}

/*
 * The bytes to free in this period. They rise linearly from none, with the budget one horizon away, to twice
 * what leaks in a period, with no time left. Workers that are already chosen count, unless they are busy.
 */
static uint64_t budget_quota(const Governor *governor)
{
    const Leak *leak = &governor->leak;
    uint64_t left = budget_forecast(governor).usec, horizon = governor->policy->leak.horizon_usec;
    if (left >= horizon)
        return 0;

    double leaked = (double)leak->growth * (double)leak->period_usec / (double)MINUTES(1);
    uint64_t quota = (uint64_t)(2 * leaked * (1 - (double)left / (double)horizon));
    WORKER_FOREACH(worker, governor)
        if (worker->leak.chosen && worker->recycle.deferral != REASON_BUSY)
            quota = less_by(quota, worker_leaked(worker));
    return quota;
}

/* Chooses the heaviest workers until their leaks add up to `quota`. qsort() may allocate; buckets do not. */
static void heaviest_choose(Governor *governor, uint64_t quota)
{
    uint64_t min = UNLIMITED, max = 0;
    WORKER_FOREACH(worker, governor) {
        if (worker_can_be_chosen(worker)) {
            min = MIN(min, worker->sample.weight);
            max = MAX(max, worker->sample.weight);
        }
    }

    uint64_t width = less_by(max, min) / WEIGHT_CLASSES + 1, leaked[WEIGHT_CLASSES] = { 0 };
    WORKER_FOREACH(worker, governor)
        if (worker_can_be_chosen(worker))
            leaked[(worker->sample.weight - min) / width] += worker_leaked(worker);

    /* All workers in the classes above `last` are chosen, and as many in `last` as the quota still needs. */
    size_t last = WEIGHT_CLASSES - 1;
    while (last > 0 && leaked[last] < quota)
        quota -= leaked[last--];

    WORKER_FOREACH(worker, governor) {
        uint64_t class = less_by(worker->sample.weight, min) / width;
        if (!worker_can_be_chosen(worker) || class < last || (class == last && quota == 0))
            continue;
        if (class == last)
            quota = less_by(quota, worker_leaked(worker));
        worker_choose(governor, worker);
    }
}

void leak_schedule(Governor *governor)
{
    uint64_t horizon = governor->policy->leak.horizon_usec;
    WORKER_FOREACH(worker, governor) {
        if (horizon == 0)
            worker->leak.due = worker->leak.chosen = false;
        else if (worker_can_be_chosen(worker) && own_forecast(governor, worker).usec <=
                                                     MAX(worker->leak.lead_usec, governor->leak.period_usec))
            worker_choose(governor, worker);
    }

    uint64_t quota = budget_quota(governor);
    if (quota > 0)
        heaviest_choose(governor, quota);
}
