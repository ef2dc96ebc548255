/* Decides whether a worker leaks: its minimum weight rises steadily, by more than warm-up or load explain. */
#include "core/leak/leak-internal.h"

#define DAY_USEC HOURS(24)
#define SUSPECT_GAIN_MIN MIB(1)  /* a smaller rise is noise */
#define SUSPECT_SHARE PERCENT(2) /* and so is a smaller share of the weight */
#define GAIN_MIN MIB(8)          /* a smaller leak is not worth reporting yet */
#define BACKED_SHARE PERCENT(20) /* of the weight: enough if siblings or a near limit agree */

/* How much warm-up or load may add to a weight in a span of up to this length. */
static const struct {
    uint64_t usec;
    unsigned share;
} allowances[] = {
    { MINUTES(30), PERCENT(60) }, { HOURS(2), PERCENT(100) }, { HOURS(12), PERCENT(150) },
    { DAY_USEC, PERCENT(100) },   { NEVER, PERCENT(10) }, /* daily load cannot explain a longer rise */
};

/* The span's gain. The last quarter may hold uncollected garbage, so it can only lower the result. */
uint64_t rise_gain(const Rise *rise)
{
    uint64_t gain = rise->to - rise->from;
    return MIN(gain, (gain - rise->quarters[SPAN_QUARTERS - 1]) * SPAN_QUARTERS / (SPAN_QUARTERS - 1));
}

/* Every quarter must gain, which rules out a single jump, and growth must not slow, as warm-up does. */
bool rise_is_steady(const Rise *rise)
{
    uint64_t gain = rise_gain(rise);
    if (gain < MAX(SUSPECT_GAIN_MIN, share_of(rise->from, SUSPECT_SHARE)))
        return false;

    ARRAY_FOREACH(quarter, rise->quarters, SPAN_QUARTERS)
        if (*quarter < gain / SPAN_QUARTERS / 2)
            return false;
    return rise->quarters[2] + rise->quarters[3] >=
           share_of(rise->quarters[0] + rise->quarters[1], PERCENT(85));
}

/* The most that a worker without a leak could gain in `usec`, judged by its own history alone. */
static uint64_t gain_allowed(const Governor *governor, const Worker *worker, const Rise *rise, uint64_t usec)
{
    size_t i = 0;
    while (usec > allowances[i].usec)
        i++;
    uint64_t allowed = share_of(rise->from, allowances[i].share), min = share_of(rise->from, BACKED_SHARE);

    if (leak_span_is_warm_up(governor, worker, usec) && usec <= DAY_USEC)
        allowed *= 2;
    /* With a whole day of history before the span, `swing` shows how much load moves this worker. */
    if (worker->leak.n_periods * governor->leak.period_usec > usec + DAY_USEC)
        allowed = MIN(allowed, 2 * min + 3 * worker->leak.swing);
    /* A sound worker fits in its limit, so allow only three quarters of the way to that limit. */
    uint64_t room = less_by(leak_own_limit(governor, worker), rise->to);
    return room < allowed / 3 ? MIN(allowed, MAX(3 * room, min)) : allowed;
}

/* It has freed nearly as much before, as after a long garbage cycle, a large job or a busy day. */
bool gain_is_within_swing(const Worker *worker, uint64_t gain, uint64_t usec)
{
    return usec <= DAY_USEC && gain < worker->leak.swing + worker->leak.swing / 2;
}

static bool rise_is_leak(const Governor *governor, const Worker *worker, Span span, const Rise *rise)
{
    uint64_t gain = rise_gain(rise), usec = leak_span_usec(&governor->leak, span);
    uint64_t allowed = gain_allowed(governor, worker, rise, usec);
    if (gain < MAX(GAIN_MIN, MIN(allowed, share_of(rise->from, BACKED_SHARE))))
        return false;

    if (gain_is_within_swing(worker, gain, usec))
        return false;

    SiblingEvidence evidence = siblings_compare(governor, worker, span, gain);
    return evidence == SIBLINGS_NO_EVIDENCE ? gain >= allowed : evidence == SIBLINGS_FOR_LEAK;
}

static int64_t rise_growth(const Leak *leak, Span span, const Rise *rise)
{
    return (int64_t)((double)rise_gain(rise) * (double)MINUTES(1) / (double)leak_span_usec(leak, span));
}

void leak_declare(Governor *governor, Worker *worker, Span span, uint64_t base, int64_t growth)
{
    const Leak *leak = &governor->leak;
    LeakWorker *state = &worker->leak;
    bool is_new = state->growth == 0;
    if (!governor->policy->leak.detect)
        return;

    /* A longer span gives the better figure, unless the leak has sped up. */
    if (leak_span_usec(leak, span) < leak_span_usec(leak, state->span) && growth < 2 * state->growth)
        return;

    state->span = span;
    state->growth = state->verdict_growth = growth;
    if (is_new) {
        state->base = state->logged ? MIN(state->base, base) : base;
        leak_stagger(governor, worker);
    }
    if (!state->logged && state->scan_usec == 0)
        leak_await_scan(governor, worker);
}

/* Keeps the rate current, and withdraws a verdict once the growth has stopped or the memory is back. */
static void verdict_review(const Leak *leak, LeakWorker *state)
{
    Rise rise;
    if (state->growth == 0 || !min_history_rise(&state->min_history, state->span, &rise))
        return;

    state->growth = rise_growth(leak, state->span, &rise);
    if (state->growth <= state->verdict_growth / 4 || min_history_latest(&state->min_history) <= rise.from) {
        state->growth = 0;
        state->due = state->chosen = false;
    }
}

/* Tracks the largest fall of the minimum weight, except in the first periods: start-up frees memory. */
static void swing_update(LeakWorker *state)
{
    uint64_t latest = min_history_latest(&state->min_history);
    state->peak = state->n_periods > SPAN_QUARTERS ? MAX(state->peak, latest) : latest;
    state->swing = MAX(state->swing, state->peak - latest);
}

static void span_judge(Governor *governor, Worker *worker, Span span)
{
    LeakWorker *state = &worker->leak;
    Rise rise;
    if (!min_history_rise(&state->min_history, span, &rise) || !rise_is_steady(&rise))
        return;

    uint64_t usec = leak_span_usec(&governor->leak, span);
    state->suspect_usec = MAX(state->suspect_usec, governor->sample.now_usec + usec);
    if (usec >= MIN_HISTORY_PERIODS * governor->leak.period_usec &&
        rise_is_leak(governor, worker, span, &rise))
        leak_declare(governor, worker, span, rise.from, rise_growth(&governor->leak, span, &rise));
}

void leak_judge(Governor *governor, Worker *worker)
{
    LeakWorker *state = &worker->leak;
    swing_update(state);
    verdict_review(&governor->leak, state);

    /* Above the first level, the shortest stride would repeat the level below. */
    uint8_t n_levels = (uint8_t)min_history_count_closed(&state->min_history);
    for (uint8_t level = 0; level < n_levels; level++)
        for (uint8_t stride = level == 0 ? 1 : 2; stride <= SPAN_STRIDE_MAX; stride++)
            span_judge(governor, worker, (Span){ level, stride });
    state->suspect = governor->policy->leak.detect &&
                     (state->growth > 0 || governor->sample.now_usec < state->suspect_usec);
}
