#include "cmd/run/summary/diagnosis.h"

#include <signal.h>

#include "base/text.h"

#define WINDOW_USEC SECONDS(1)
#define STRUGGLE_SHARE PERCENT(25)
/* Without pressure data, reading this many pages a second again is a struggle too. */
#define STRUGGLE_REFAULTS_PER_SECOND 2000
#define STREAK_MATTERS_USEC SECONDS(3)
/* A struggle explains a failure that follows this soon, or else if it was long enough to trip a time-out. */
#define AFTERMATH_USEC SECONDS(10)
#define STREAK_TIMES_OUT_USEC SECONDS(30)

/* A refault is one page, and no page is smaller. */
#define REFAULT_BYTES KIB(4)
#define MARGIN PERCENT(115)
/* Too much costs nothing, since the run that ends shows the true peak; too little costs another run. */
#define CUT_SHORT_FACTOR 3

/* Workers of more programs than this are left out of the holdings. */
#define PROGRAMS_MOST 32

static void holdings_take(Holdings *holdings, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    Holder programs[PROGRAMS_MOST];
    size_t n = 0;
    WORKER_FOREACH(worker, governor) {
        const char *name =
            worker->is_leader && sample->leader_holder[0] ? sample->leader_holder : worker->name;
        size_t i = 0;
        while (i < n && !streq(programs[i].name, name))
            i++;
        if (i == PROGRAMS_MOST || worker->sample.gone)
            continue;
        if (i == n) {
            programs[n++] = (Holder){ 0 };
            string_copy(programs[i].name, sizeof(programs[i].name), name);
        }
        programs[i].count++;
        programs[i].weight += worker->sample.weight;
    }

    *holdings = (Holdings){ .weight = sample->weight,
                            .shared = sample->shared,
                            .had_swap = sample->swap_free > 0 || sample->weight > sample->used + MIB(4) };
    while (holdings->n < TALLY_HOLDERS) {
        Holder *heaviest = NULL;
        ARRAY_FOREACH(program, programs, n)
            if (program->weight > (heaviest ? heaviest->weight : 0))
                heaviest = program;
        if (!heaviest)
            break;
        holdings->holders[holdings->n++] = *heaviest;
        heaviest->weight = 0;
    }
}

static void victim_set(Victim *victim, pid_t pid, const char *name, uint64_t weight)
{
    *victim = (Victim){ .pid = pid, .weight = weight };
    string_copy(victim->name, sizeof(victim->name), name ? name : "");
}

static void sufferer_take(Tally *tally, const Governor *governor)
{
    const Worker *newest = NULL;
    WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone && !worker->want.frozen &&
            (!newest || newest->is_leader || (!worker->is_leader && worker->born_usec > newest->born_usec)))
            newest = worker;
    if (newest)
        victim_set(&tally->sufferer, newest->pid, newest->name, newest->sample.weight);
}

static bool window_is_struggle(const Sample *first, const Sample *last)
{
    uint64_t elapsed_usec = last->now_usec - first->now_usec;
    uint64_t refaults = less_by(last->refaults, first->refaults);
    if (!stalls_are_own(last) || (!last->enforced && refaults == 0 && last->weight <= last->used))
        return false;
    if (last->stall_usec > 0)
        return less_by(last->stall_usec, first->stall_usec) >= share_of(elapsed_usec, STRUGGLE_SHARE);
    return refaults * SECONDS(1) >= STRUGGLE_REFAULTS_PER_SECOND * elapsed_usec;
}

static void window_close(Tally *tally, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    uint64_t elapsed_usec = sample->now_usec - tally->window.now_usec;

    /* A breath between two stalls does not end a streak; it only wears it down. */
    if (!window_is_struggle(&tally->window, sample)) {
        tally->streak_usec = less_by(tally->streak_usec, 2 * elapsed_usec);
        return;
    }

    tally->struggle_usec += elapsed_usec;
    tally->struggle_refaults += less_by(sample->refaults, tally->window.refaults);
    tally->streak_usec += elapsed_usec;
    if (tally->streak_usec >= STREAK_MATTERS_USEC)
        tally->struggled_usec = sample->now_usec;
    if (tally->streak_usec > tally->longest_streak_usec) {
        tally->longest_streak_usec = tally->streak_usec;
        tally->struggle_occupied = sample->used + sample->cache;
        tally->struggle_cache = sample->cache;
        sufferer_take(tally, governor);
    }
}

void tally_add_step(Tally *tally, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (tally->started_usec == 0) {
        tally->started_usec = sample->now_usec;
        tally->last = tally->window = *sample;
    }

    if (stalls_are_own(sample))
        tally->stall_usec += less_by(sample->stall_usec, tally->last.stall_usec);
    if (sample->now_usec >= tally->window.now_usec + WINDOW_USEC) {
        window_close(tally, governor);
        tally->window = *sample;
    }

    if (sample->weight >= tally->at_peak.weight)
        holdings_take(&tally->at_peak, governor);
    tally->peak_used = MAX(tally->peak_used, sample->used);
    tally->last = *sample;
}

static bool decision_kills_for_memory(const Decision *decision)
{
    return decision->action == ACTION_OOM ||
           (decision->action == ACTION_KILL && decision->reason == REASON_BREAKS_BUDGET);
}

void tally_add_decision(Tally *tally, const Governor *governor, const Decision *decision)
{
    if (governor_observes(governor) && decision->action != ACTION_OOM)
        return;

    tally->actions[decision->action]++;
    tally->n_retries += decision->reason == REASON_RETRY;
    tally->n_made_way += decision->action == ACTION_KILL && decision->reason == REASON_MAKES_WAY;
    if (!decision_kills_for_memory(decision) || tally->n_kills++ > 0)
        return;

    const Worker *worker = decision->worker;
    victim_set(&tally->victim, decision->pid, decision->name, decision->bytes);
    tally->victim_max = worker ? worker->want.max : UNLIMITED;
}

void tally_settle_kills(Tally *tally, unsigned n_oom_kills)
{
    unsigned n_missed = (unsigned)less_by(n_oom_kills, tally->actions[ACTION_OOM]);
    if (tally->n_kills == 0)
        tally->victim_max = UNLIMITED;
    tally->actions[ACTION_OOM] += n_missed;
    tally->n_kills += n_missed;
}

/* Two digits are enough for a figure that somebody will type. */
static uint64_t size_round_up(uint64_t bytes)
{
    uint64_t step = MIB(1);
    while (bytes > 16 * step)
        step *= 2;
    if (bytes > GIB(1))
        step = MAX(step, MIB(512));
    return (bytes + step - 1) / step * step;
}

/* Stalls are to be expected with swap, and a command that was told to stop did not fail of itself. */
static bool stalls_can_explain(const Tally *tally, int status)
{
    return status != 0 && status != 128 + SIGINT && status != 128 + SIGTERM && !tally->at_peak.had_swap;
}

static Cause cause_find(const Tally *tally, int status)
{
    /* A job that was run again has lost time, but no work. */
    if (tally->n_kills > less_by(tally->n_retries, tally->n_made_way))
        return CAUSE_KILL;

    uint64_t run_usec = tally->last.now_usec - tally->started_usec;
    bool mattered = tally->struggled_usec > 0;
    bool dominated = mattered && tally->struggle_usec >= run_usec / 3;
    bool recent = mattered && tally->last.now_usec - tally->struggled_usec <= AFTERMATH_USEC;
    bool lasted = status != 0 && tally->longest_streak_usec >= STREAK_TIMES_OUT_USEC;
    if (!lasted && !(stalls_can_explain(tally, status) ? recent : dominated))
        return CAUSE_NONE;

    return !tally->at_peak.had_swap && tally->struggle_refaults >= THRASHING_REFAULTS ? CAUSE_THRASHING
                                                                                      : CAUSE_STALL;
}

static Bound bound_find(const Tally *tally, Cause cause)
{
    uint64_t budget = tally->last.budget;
    if (cause != CAUSE_KILL && tally->struggle_occupied < share_of(budget, LINE_UNDER_PRESSURE))
        return BOUND_OUTSIDE;
    if (tally->budget_was_hit)
        return BOUND_BUDGET;
    if (!tally->last.enforced)
        return BOUND_OUTSIDE;
    if (cause != CAUSE_KILL)
        return BOUND_BUDGET;
    if (tally->victim.weight >= tally->victim_max / 2)
        return BOUND_WORKER_MAX;
    return tally->peak_used >= share_of(budget, LINE_ACTION) ? BOUND_BUDGET : BOUND_OUTSIDE;
}

static uint64_t need_estimate(const Tally *tally, const Verdict *verdict)
{
    if (verdict->bound == BOUND_WORKER_MAX)
        return CUT_SHORT_FACTOR * tally->victim_max;

    /* The files that it works with are no more than those that fitted and those that it read again. */
    uint64_t had =
        verdict->bound == BOUND_BUDGET ? tally->last.budget : MAX(tally->peak_used, tally->struggle_occupied);
    uint64_t files = tally->struggle_cache + MIN(tally->struggle_refaults * REFAULT_BYTES, 2 * had);
    uint64_t seen = share_of(MAX(tally->at_peak.weight + files, had), MARGIN);
    return verdict->cut_short ? MAX(seen, CUT_SHORT_FACTOR * had) : seen;
}

Verdict tally_judge(const Tally *tally, int status)
{
    Verdict verdict = { .cause = cause_find(tally, status) };
    if (verdict.cause == CAUSE_NONE)
        return verdict;

    verdict.bound = bound_find(tally, verdict.cause);
    verdict.failed = verdict.cause == CAUSE_KILL ? status != 0 : stalls_can_explain(tally, status);
    verdict.cut_short = verdict.failed || verdict.cause == CAUSE_KILL || status > 128;
    verdict.suggested = size_round_up(need_estimate(tally, &verdict));
    return verdict;
}
