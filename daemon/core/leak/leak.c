/* Each step only updates every worker's minimum weight. Leaks are judged when a period ends, 12 a window. */
#include "core/leak/leak-internal.h"

#define PERIOD_MIN_USEC MSEC(50)        /* bounds the cost of a very short leak.window */
#define LONGEST_SPAN_USEC HOURS(4 * 24) /* so that each quarter of it includes a night's low load */
#define SCAN_TIMEOUT_USEC SECONDS(5)    /* reading a stalled worker's smaps can block indefinitely */

uint64_t leak_span_usec(const Leak *leak, Span span)
{
    uint64_t usec = leak->period_usec * SPAN_QUARTERS * span.stride;
    for (unsigned level = 0; level < span.level; level++)
        usec *= leak->fanout;
    return usec;
}

void leak_await_scan(Governor *governor, Worker *worker)
{
    worker->leak.scan_usec = governor->sample.now_usec + (governor->leak.scans ? SCAN_TIMEOUT_USEC : 0);
    governor_step_by(governor, worker->leak.scan_usec + 1);
}

void leak_scan_done(Worker *worker)
{
    worker->leak.scan_usec = MIN(worker->leak.scan_usec, 1);
}

static uint64_t period_wanted(const Policy *policy)
{
    uint64_t period = MIN(policy->leak.window_usec, HOURS(365 * 24)) / MIN_HISTORY_PERIODS;
    return policy->leak.detect || policy_learns_high(policy) ? MAX(period, PERIOD_MIN_USEC) : 0;
}

/* Starts afresh, since history kept in periods of another length is of no use. */
static void leak_restart(Governor *governor, uint64_t period_usec)
{
    Leak *leak = &governor->leak;
    *leak = (Leak){
        .scans = leak->scans,
        .period_usec = period_usec,
        .fanout = 3,
        .close_usec = governor->sample.now_usec,
    };
    while (period_usec > 0 &&
           leak_span_usec(leak, (Span){ MIN_HISTORY_LEVELS - 1, SPAN_STRIDE_MAX }) < LONGEST_SPAN_USEC)
        leak->fanout++;

    WORKER_FOREACH(worker, governor)
        worker->leak = (LeakWorker){ 0 };
}

static void period_close(Governor *governor)
{
    Leak *leak = &governor->leak;
    governor_visit_all(governor);
    WORKER_FOREACH(worker, governor) {
        if (worker->leak.n_periods++ == 0)
            worker->leak.min_history.open[0] = min_history_kib(worker->sample.weight);
        else
            min_history_close(&worker->leak.min_history, leak->fanout, worker->sample.weight);
    }

    /* Judge in a second pass, so that the siblings' histories are up to date too. */
    leak->growth = 0;
    WORKER_FOREACH(worker, governor) {
        if (worker->sample.gone)
            continue;
        leak_judge(governor, worker);
        leak->growth += (uint64_t)worker->leak.growth;
    }
    leak_schedule(governor);
}

static void scan_end(Governor *governor, Worker *worker)
{
    LeakWorker *state = &worker->leak;
    state->scan_usec = 0;
    state->due = state->chosen;
    if (state->logged || state->growth == 0)
        return;

    LeakForecast forecast = leak_forecast(governor, worker);
    Decision *decision = governor_decide(governor, ACTION_LEAK, REASON_LEAKING, worker);
    decision->growth = state->growth;
    decision->limit = forecast.limit;
    decision->usec = forecast.limit > 0 ? forecast.usec : 0;
    state->logged = true;
}

void leak_step(Governor *governor)
{
    Leak *leak = &governor->leak;
    uint64_t now = governor->sample.now_usec, period_usec = period_wanted(governor->policy);
    if (period_usec != leak->period_usec)
        leak_restart(governor, period_usec);
    if (period_usec == 0)
        return;

    /* Periods that passed without a step still count, or growth would seem faster than it is. */
    leak->close_usec = MAX(leak->close_usec, less_by(now, MIN_HISTORY_PERIODS * period_usec));
    for (; leak->close_usec <= now; leak->close_usec += period_usec)
        period_close(governor);
    if (period_usec < 2 * governor->sample.poll_usec)
        governor_measure_all_by(governor, leak->close_usec);

    ACTIVE_WORKER_FOREACH(worker, governor) {
        if (worker->sample.gone)
            continue;

        min_history_add(&worker->leak.min_history, worker->sample.weight);
        if (worker->leak.scan_usec > now)
            governor_step_by(governor, worker->leak.scan_usec);
        else if (worker->leak.scan_usec > 0)
            scan_end(governor, worker);
    }
}
