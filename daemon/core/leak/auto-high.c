/*
 * A weight is sound once a worker has stayed at it for far longer than it took to get there. A leak never
 * does that, however slow it is, so it cannot teach the limit to rise. The limit is a multiple of the sound
 * weight, and counts only against a worker that came to it by a steady rise.
 */
#include "core/leak/leak-internal.h"

#define PERIOD_USEC SECONDS(10)
#define START_USEC SECONDS(70)    /* what a worker gains in this time may be its code and data */
#define REST_MIN_USEC SECONDS(20) /* a start may pause for less */
#define REST_TIMES 3            /* a leak in steps may pause for as long as it has run, but seldom for this */
#define SMOOTH_LEVELS 10        /* a rise through this many was not one of a few large steps */
#define LEVEL_SHARE PERCENT(10) /* a peak that is less above the last one is no new level */
#define SPIKE_PERIODS 4         /* a weight that lasts fewer teaches nothing */
#define KIND_SHARE PERCENT(125) /* siblings differ by less anyway */
#define WARMED_SHARE PERCENT(175) /* of a worker's own figure; see sound_choose() */

#define LIMIT_SHARE PERCENT(220)       /* of the sound weight */
#define GUESS_LIMIT_SHARE PERCENT(250) /* of one that it never stayed at, since heaps fill for minutes */
#define ROOM_MIN MIB(48)               /* a tiny worker's weight multiplies with one request */
#define RISE_SHARE PERCENT(55)         /* of its excess over that: what one steady rise must explain */
#define STAIRS_MIN 4                   /* levels, for a rise in steps; a jump takes fewer */
#define EARLY_REST_USEC MINUTES(5)
#define WARM_UP_MAX_USEC HOURS(3)

const char *basis_code(LimitBasis basis)
{
    static const char *const codes[N_BASES] = { "learning", "start",      "first-seen", "settled",
                                                "siblings", "forerunner", "growth" };
    return codes[basis];
}

static bool sound_is_guess(const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    if (state->basis == BASIS_START || state->basis == BASIS_GROWTH || state->basis == BASIS_FIRST_SEEN)
        return true;

    /* A cache that fills slowly rises so little in its first minutes that it seems to rest. */
    const RestartLoop *restart_loop = &worker->recycle.restart_loop;
    return (restart_loop->on_trial || restart_loop->sound_weight == 0) && state->settled > 0 &&
           state->settled_usec < worker->born_usec + EARLY_REST_USEC;
}

uint64_t auto_high_limit(const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    if (state->basis == BASIS_LEARNING)
        return UNLIMITED;

    uint64_t sound = KIB(state->sound);
    uint64_t limit = share_of(sound, sound_is_guess(worker) ? GUESS_LIMIT_SHARE : LIMIT_SHARE);
    return MAX(limit, sound + ROOM_MIN) * (worker->recycle.restart_loop.on_trial ? TRIAL_TIMES : 1);
}

static uint32_t lasting_weight(const AutoHighWorker *state)
{
    uint32_t min = state->closed[0];
    ARRAY_FOREACH(period, state->closed, MIN(state->n_closed, SPIKE_PERIODS))
        min = MIN(min, *period);
    return min;
}

/* How long it took to reach its level. What came before memgov is unknown, and does not count. */
static uint64_t level_took_usec(const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    return less_by(state->level_usec, state->seen_late ? state->seen_usec : worker->born_usec);
}

/* On trial, the end of a smooth rise must show even if a slower leak goes on. */
static uint64_t rest_needed_usec(const Worker *worker)
{
    uint64_t took = level_took_usec(worker);
    if (!worker->recycle.restart_loop.on_trial)
        return took * REST_TIMES;
    return worker->auto_high.n_levels >= SMOOTH_LEVELS ? took / 2 : took;
}

static void rest_follow(Governor *governor, Worker *worker)
{
    AutoHighWorker *state = &worker->auto_high;
    uint64_t now = governor->sample.now_usec, weight = KIB(state->closed[0]), level = KIB(state->level);
    if (state->level_usec == 0 || weight > level + share_of(level, LEVEL_SHARE) + MIB(1)) {
        state->level = state->closed[0];
        state->level_usec = now;
        state->n_levels = (uint8_t)MIN(state->n_levels + 1, SMOOTH_LEVELS);
    }

    if (now - state->level_usec >=
        MAX(rest_needed_usec(worker), state->seen_late ? START_USEC : REST_MIN_USEC)) {
        state->settled = MAX(state->settled, MAX(lasting_weight(state), 1));
        state->settled_usec = now;
        state->n_levels = 0;
    }

    if (state->start == 0 && state->n_closed > 1 && now >= worker->born_usec + START_USEC) {
        state->start = MAX(state->closed[0], 1);
        state->kind = kind_find(governor, worker);
    }
}

/* Once a trial has shown that workers stop growing, those that were recycled before may have been sound. */
static uint32_t forerunner_weight(const Governor *governor, const Worker *worker)
{
    const RestartLoop *restart_loop = &worker->recycle.restart_loop;
    bool counts = !restart_loop->on_trial && worker->born_usec > governor->auto_high.cleared_usec;
    return counts ? min_history_kib(restart_loop->sound_weight) : 0;
}

/* What a replacement has loaded, which is more than its forerunner did if it is of a larger release. */
static uint32_t start_without_leak(const Governor *governor, const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    uint64_t usec = MIN(less_by(governor->sample.now_usec, worker->born_usec), START_USEC);
    uint64_t leaked = 2 * worker->recycle.restart_loop.leak_growth / 60 * (usec / SECONDS(1));
    uint64_t loaded = less_by(KIB(state->start > 0 ? state->start : state->closed[0]), leaked);
    return loaded > KIB(state->settled) * 9 / 8 ? min_history_kib(loaded) : 0;
}

static void sound_offer(AutoHighWorker *state, LimitBasis basis, uint32_t weight)
{
    if (weight > state->sound) {
        state->sound = weight;
        state->basis = (uint8_t)basis;
    }
}

/* Takes the highest figure that there are grounds for, but a guess from its start only if need be. */
static void sound_choose(const Governor *governor, Worker *worker)
{
    AutoHighWorker *state = &worker->auto_high;
    uint32_t forerunner = forerunner_weight(governor, worker);
    state->sound = 0;
    state->basis = BASIS_LEARNING;
    if (forerunner == 0 && state->start == 0)
        return;

    if (state->seen_late && state->origin > 0) {
        sound_offer(state, BASIS_GROWTH, state->origin);
        return;
    }
    sound_offer(state, BASIS_SETTLED, state->settled);
    /* A forerunner's figure may hold a little of its leak, so only one that warmed up far raises the limit.
     */
    uint32_t own = state->settled > 0 ? state->settled : state->start;
    if (forerunner > share_of(own, WARMED_SHARE))
        sound_offer(state, BASIS_FORERUNNER, forerunner);
    else if (state->settled == 0)
        sound_offer(state, BASIS_FORERUNNER, MIN(forerunner, own));
    if (forerunner > 0)
        sound_offer(state, BASIS_START, start_without_leak(governor, worker));
    else if (state->settled == 0 || state->start > state->settled + state->settled / 8)
        sound_offer(state, state->seen_late ? BASIS_FIRST_SEEN : BASIS_START, state->start);

    uint32_t kind = state->kind > 0 ? governor->auto_high.kinds[state->kind - 1].sound : 0;
    if (kind > share_of(state->sound, KIND_SHARE))
        sound_offer(state, BASIS_SIBLINGS, kind);
}

/* A steady rise up to now. */
typedef struct Climb {
    uint64_t from, gain, usec;
    Span span; /* of leak.c's history that is nearest in length */
} Climb;

static uint64_t climb_growth(const Climb *climb)
{
    return (uint64_t)((double)climb->gain * (double)MINUTES(1) / (double)climb->usec);
}

/* A leak of one large object now and then is not steady, but it does not slow down as warm-up does. */
static bool rise_is_stairs(const Worker *worker, const Rise *rise)
{
    uint64_t early = rise->quarters[0] + rise->quarters[1], late = rise->quarters[2] + rise->quarters[3];
    return worker->auto_high.n_levels >= STAIRS_MIN && early >= late / 4 && late >= early;
}

static void climb_offer(Climb *best, const Worker *worker, const Rise *rise, uint64_t usec, Span span)
{
    bool is_stairs = usec > 2 * START_USEC && rise_is_stairs(worker, rise);
    uint64_t gain = is_stairs ? rise->to - rise->from : rise_is_steady(rise) ? rise_gain(rise) : 0;
    if (gain > best->gain && !gain_is_within_swing(worker, gain, usec))
        *best = (Climb){ rise->from, gain, usec, span };
}

/* The steady rise that gained the most. One request can grow for a minute, unless a forerunner leaked. */
static Climb climb_find(const Governor *governor, const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    const uint64_t *closed_usec = governor->auto_high.closed_usec;
    Climb best = { 0 };
    Rise rise;

    for (size_t stride = forerunner_weight(governor, worker) > 0 ? 1 : 2;
         stride <= SPAN_STRIDE_MAX && SPAN_QUARTERS * stride < state->n_closed; stride++) {
        rise = periods_rise(state->closed, stride);
        climb_offer(&best, worker, &rise, closed_usec[0] - closed_usec[SPAN_QUARTERS * stride],
                    (Span){ 0, 1 });
    }
    for (Span span = { 0 }; span.level < MIN_HISTORY_LEVELS; span.level++)
        for (span.stride = 1; span.stride <= SPAN_STRIDE_MAX; span.stride++)
            if (min_history_rise(&worker->leak.min_history, span, &rise))
                climb_offer(&best, worker, &rise, leak_span_usec(&governor->leak, span), span);
    return best;
}

/* A leak that memgov found swollen weighs about what its rate and age make. Load would make far more. */
static void origin_estimate(const Governor *governor, Worker *worker, const Climb *climb)
{
    AutoHighWorker *state = &worker->auto_high;
    uint64_t age = less_by(governor->sample.now_usec, worker->born_usec), weight = KIB(state->closed[0]);
    double rate = (double)climb->gain / (double)climb->usec;
    uint64_t gained = (uint64_t)MIN(rate * (double)age, 1e18), in_start = (uint64_t)(rate * 1.5 * START_USEC);

    if (climb->gain < MAX(KIB(state->start) / 6, ROOM_MIN))
        return;

    /* A lifelong leak has also grown at that rate since memgov came. A load rested for much of that time. */
    double expected = rate * (double)less_by(governor->sample.now_usec, state->seen_usec + 2 * PERIOD_USEC);
    if (gained <= weight + weight / 4 && (double)less_by(weight, KIB(state->start)) >= expected * 3 / 4)
        state->origin = MIN(state->start, min_history_kib(less_by(weight, gained) + in_start));
}

bool auto_high_may_warm_up(const Governor *governor, const Worker *worker)
{
    uint64_t age = less_by(governor->sample.now_usec, worker->born_usec);
    return age < WARM_UP_MAX_USEC && less_by(worker->auto_high.settled_usec, worker->born_usec) < age / 3;
}

/* With warm-up ruled out, it is enough that it has risen again and again, and has never freed as much. */
static bool worker_keeps_rising(const Governor *governor, const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    return !auto_high_may_warm_up(governor, worker) && state->n_levels >= STAIRS_MIN &&
           governor->sample.now_usec - state->level_usec < level_took_usec(worker) / 4 &&
           governor->sample.now_usec > state->settled_usec + MINUTES(10) &&
           !gain_is_within_swing(worker, less_by(KIB(lasting_weight(state)), KIB(state->sound)), 0);
}

static void worker_judge(Governor *governor, Worker *worker)
{
    AutoHighWorker *state = &worker->auto_high;
    uint64_t weight = KIB(state->closed[0]);
    sound_choose(governor, worker);

    if (state->seen_late && state->start > 0 && state->closed[0] / 4 > state->start / 3) {
        Climb climb = climb_find(governor, worker);
        if (climb.gain > 0)
            origin_estimate(governor, worker, &climb);
        sound_choose(governor, worker);
    }

    uint64_t limit = auto_high_limit(worker);
    state->left_behind &= weight > limit;
    if (weight <= limit || state->left_behind)
        return;

    Climb climb = climb_find(governor, worker);
    uint64_t before =
        KIB(state->basis == BASIS_GROWTH ? state->start : state->sound); /* the rise that was seen */
    bool is_steady = climb.gain >= share_of(less_by(weight, before), RISE_SHARE) && climb.gain > 0;
    state->left_behind = is_steady || worker_keeps_rising(governor, worker);
    if (is_steady && worker->leak.growth == 0)
        leak_declare(governor, worker, climb.span, climb.from, (int64_t)climb_growth(&climb));
    state->growth = is_steady ? min_history_kib(climb_growth(&climb)) : 0;
}

static void period_close(Governor *governor)
{
    AutoHigh *auto_high = &governor->auto_high;
    governor_visit_all(governor);
    memmove(auto_high->closed_usec + 1, auto_high->closed_usec, MIN_HISTORY_PERIODS * sizeof(uint64_t));
    auto_high->closed_usec[0] = governor->sample.now_usec;
    auto_high->close_usec = governor->sample.now_usec + MAX(PERIOD_USEC, governor->sample.poll_usec);

    WORKER_FOREACH(worker, governor) {
        AutoHighWorker *state = &worker->auto_high;
        if (!worker_is_governable(worker))
            continue;
        periods_push(state->closed, &state->n_closed, state->open);
        state->open = UINT32_MAX;
        rest_follow(governor, worker);
    }
    kinds_count(governor);
    WORKER_FOREACH(worker, governor)
        if (worker_is_governable(worker) && worker->recycle.phase == PHASE_RUNNING)
            worker_judge(governor, worker);
}

static void auto_high_forget(Governor *governor)
{
    governor->auto_high = (AutoHigh){ 0 };
    WORKER_FOREACH(worker, governor)
        worker->auto_high = (AutoHighWorker){ 0 };
}

void auto_high_step(Governor *governor)
{
    uint64_t now = governor->sample.now_usec;
    if (!policy_learns_high(governor->policy)) {
        if (governor->auto_high.close_usec > 0)
            auto_high_forget(governor);
        return;
    }

    WORKER_FOREACH(worker, governor) {
        AutoHighWorker *state = &worker->auto_high;
        if (!worker_is_governable(worker))
            continue;
        if (state->seen_usec == 0)
            *state = (AutoHighWorker){ .open = UINT32_MAX,
                                       .seen_usec = now,
                                       .seen_late = now > worker->born_usec + START_USEC };
        state->open = MIN(state->open, min_history_kib(worker->sample.weight));
    }
    if (now >= governor->auto_high.close_usec)
        period_close(governor);
    if (governor->n_workers > governor->n_leaders)
        governor_measure_all_by(governor, governor->auto_high.close_usec);
}

uint64_t auto_high_note_recycle(Governor *governor, const Worker *worker)
{
    const AutoHighWorker *state = &worker->auto_high;
    kind_forget(governor, worker);

    /* Never the higher of its own figure and its forerunner's, or the limit could creep up with each one. */
    if (state->settled > 0 && !worker->recycle.restart_loop.on_trial)
        return KIB(MIN(state->settled, state->sound));
    uint64_t inherited = worker->recycle.restart_loop.sound_weight;
    return inherited > 0 ? MIN(inherited, KIB(state->sound)) : KIB(state->sound);
}
