/* A leak is a steady rise of the floor that is larger than anything innocent would explain. */
#include "core/leak/leak-internal.h"

#define DAY_USEC HOURS(24)

#define SUSPECT_GAIN_MIN MIB(1)
#define SUSPECT_SHARE PERCENT(2)
#define GAIN_MIN MIB(8)

/* With other evidence, this much growth is enough. */
#define BACKED_SHARE PERCENT(20)

/* How much warm-up or load may add to a weight in a span of up to this length. */
static const struct {
    uint64_t usec;
    unsigned share;
} allowances[] = {
    { MINUTES(30), PERCENT(60) }, { HOURS(2), PERCENT(100) }, { HOURS(12), PERCENT(150) },
    { DAY_USEC, PERCENT(100) },   { NEVER, PERCENT(10) }, /* load does not rise through the night */
};

/* The last quarter may hold garbage that is yet to be collected, so it can only lower the figure. */
static uint64_t rise_gain(const Rise *rise)
{
    uint64_t gain = rise->to - rise->from;
    return MIN(gain, (gain - rise->quarters[SPAN_QUARTERS - 1]) * SPAN_QUARTERS / (SPAN_QUARTERS - 1));
}

/* One jump leaves a quarter empty, and warm-up slows down. */
static bool rise_is_steady(const Rise *rise)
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

/* The most that it could gain in this time and be sound, going by its own history alone. */
static uint64_t gain_allowed(const Governor *governor, const Worker *worker, const Rise *rise, uint64_t usec)
{
    size_t i = 0;
    while (usec > allowances[i].usec)
        i++;
    uint64_t allowed = share_of(rise->from, allowances[i].share), least = share_of(rise->from, BACKED_SHARE);

    if (leak_span_is_warm_up(governor, worker, usec) && usec <= DAY_USEC)
        allowed *= 2;
    /* A whole day has shown what load does to it. */
    if (worker->leak.n_periods * governor->leak.period_usec > usec + DAY_USEC)
        allowed = MIN(allowed, 2 * least + 3 * worker->leak.swing);
    /* Its limit says what a sound worker needs, and it has come three quarters of the way. */
    uint64_t room = less_by(leak_own_limit(governor, worker), rise->to);
    return room < allowed / 3 ? MIN(allowed, MAX(3 * room, least)) : allowed;
}

static bool rise_is_leak(const Governor *governor, const Worker *worker, Span span, const Rise *rise)
{
    uint64_t gain = rise_gain(rise), usec = leak_span_usec(&governor->leak, span);
    uint64_t allowed = gain_allowed(governor, worker, rise, usec);
    if (gain < MAX(GAIN_MIN, MIN(allowed, share_of(rise->from, BACKED_SHARE))))
        return false;

    /* It has given back as much before: after a long garbage cycle, a large job or a busy day. */
    if (usec <= DAY_USEC && gain < worker->leak.swing + worker->leak.swing / 2)
        return false;

    SiblingEvidence evidence = siblings_compare(governor, worker, span, gain);
    return evidence == SIBLINGS_NO_EVIDENCE ? gain >= allowed : evidence == SIBLINGS_FOR_LEAK;
}

static int64_t rise_growth(const Leak *leak, Span span, const Rise *rise)
{
    return (int64_t)((double)rise_gain(rise) * (double)MINUTES(1) / (double)leak_span_usec(leak, span));
}

static void verdict_reach(Governor *governor, Worker *worker, Span span, const Rise *rise)
{
    const Leak *leak = &governor->leak;
    LeakWorker *state = &worker->leak;
    int64_t growth = rise_growth(leak, span, rise);
    bool is_new = state->growth == 0;

    /* A longer span gives the better figure, unless the leak has sped up. */
    if (leak_span_usec(leak, span) < leak_span_usec(leak, state->span) && growth < 2 * state->growth)
        return;

    state->span = span;
    state->growth = state->verdict_growth = growth;
    if (is_new) {
        state->base = state->logged ? MIN(state->base, rise->from) : rise->from;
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

/* What a program frees once it has started says nothing about its later life. */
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
        verdict_reach(governor, worker, span, &rise);
}

void leak_judge(Governor *governor, Worker *worker)
{
    LeakWorker *state = &worker->leak;
    swing_update(state);
    verdict_review(&governor->leak, state);

    /* Above the first level, the shortest stride would repeat the level below. */
    uint8_t n_levels = (uint8_t)min_history_count_fresh(&state->min_history);
    for (uint8_t level = 0; level < n_levels; level++)
        for (uint8_t stride = level == 0 ? 1 : 2; stride <= SPAN_STRIDE_MAX; stride++)
            span_judge(governor, worker, (Span){ level, stride });
    state->suspect = state->growth > 0 || governor->sample.now_usec < state->suspect_usec;
}
