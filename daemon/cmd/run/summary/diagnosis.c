#include "cmd/run/summary/diagnosis.h"

#include <signal.h>

#include "base/text.h"

#define WINDOW_USEC SECONDS(1)
#define HEAVY_STALL_SHARE PERCENT(25)
/* Without PSI, this refault rate counts as a heavy stall. */
#define HEAVY_STALL_REFAULTS_PER_SECOND 2000
#define STREAK_MIN_USEC SECONDS(3)
/* Heavy stalls explain a failure that follows this soon, or any failure if long enough to cause a timeout. */
#define RECENT_STALL_USEC SECONDS(10)
#define STREAK_TIMES_OUT_USEC SECONDS(30)

#define MARGIN PERCENT(115)
/* Guess high for a run that ended early: too high is harmless, while too low costs another failed run. */
#define CUT_SHORT_FACTOR 3

/* Workers of more programs than this are left out of the holdings. */
#define PROGRAMS_MAX 32

static void holdings_record(Holdings *holdings, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    Holder programs[PROGRAMS_MAX];
    size_t n = 0;
    WORKER_FOREACH(worker, governor) {
        char name[WORKER_NAME_SIZE];
        string_copy(name, sizeof(name),
                    worker->is_leader && sample->leader_holder[0] ? sample->leader_holder : worker->name);
        /* A job's name goes on with the file that it works on. */
        if (policy_runs_jobs(governor->policy))
            name[strcspn(name, " ")] = '\0';

        size_t i = 0;
        while (i < n && !streq(programs[i].name, name))
            i++;
        if (i == PROGRAMS_MAX || worker->sample.gone)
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
    while (holdings->n < RUN_STATS_HOLDERS) {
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

static void stalled_worker_record(RunStats *stats, const Governor *governor)
{
    const Worker *newest = NULL;
    WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone && !worker->want.frozen &&
            (!newest || newest->is_leader || (!worker->is_leader && worker->born_usec > newest->born_usec)))
            newest = worker;
    if (newest)
        victim_set(&stats->stalled_worker, newest->pid, newest->name, newest->sample.weight);
}

static bool window_has_heavy_stall(const Sample *first, const Sample *last)
{
    uint64_t elapsed_usec = last->now_usec - first->now_usec;
    uint64_t refaults = less_by(last->refaults, first->refaults);
    if (!stalls_are_own(last) || (!last->enforced && refaults == 0 && last->weight <= last->used))
        return false;
    if (last->stall_usec > 0)
        return less_by(last->stall_usec, first->stall_usec) >= share_of(elapsed_usec, HEAVY_STALL_SHARE);
    return refaults * SECONDS(1) >= HEAVY_STALL_REFAULTS_PER_SECOND * elapsed_usec;
}

static void window_close(RunStats *stats, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    uint64_t elapsed_usec = sample->now_usec - stats->window.now_usec;

    /* A window without heavy stalls shortens the streak by twice its length. It does not reset it. */
    if (!window_has_heavy_stall(&stats->window, sample)) {
        stats->streak_usec = less_by(stats->streak_usec, 2 * elapsed_usec);
        return;
    }

    stats->heavy_stall_usec += elapsed_usec;
    stats->heavy_stall_refaults += less_by(sample->refaults, stats->window.refaults);
    stats->streak_usec += elapsed_usec;
    if (stats->streak_usec >= STREAK_MIN_USEC)
        stats->heavy_stall_end_usec = sample->now_usec;
    if (stats->streak_usec > stats->longest_streak_usec) {
        stats->longest_streak_usec = stats->streak_usec;
        stats->heavy_stall_occupied = sample->used + sample->cache;
        stats->heavy_stall_cache = sample->cache;
        stats->heavy_stall_at_high = stats->window_at_high;
        stalled_worker_record(stats, governor);
    }
}

void run_stats_add_step(RunStats *stats, const Governor *governor)
{
    const Sample *sample = &governor->sample;
    if (stats->started_usec == 0) {
        stats->started_usec = sample->now_usec;
        stats->page_size = governor->page_size;
        stats->last = stats->window = *sample;
    }

    if (stalls_are_own(sample))
        stats->stall_usec += less_by(sample->stall_usec, stats->last.stall_usec);
    WORKER_FOREACH(worker, governor) {
        stats->window_at_high |= worker->sample.at_high;
        if (!worker->is_leader && worker->sample.resident > stats->heaviest_job.weight &&
            policy_runs_jobs(governor->policy))
            victim_set(&stats->heaviest_job, worker->pid, worker->name, worker->sample.resident);
    }
    if (sample->now_usec >= stats->window.now_usec + WINDOW_USEC) {
        window_close(stats, governor);
        stats->window = *sample;
        stats->window_at_high = false;
    }

    if (sample->weight >= stats->at_peak.weight)
        holdings_record(&stats->at_peak, governor);
    stats->peak_used = MAX(stats->peak_used, sample->used);
    stats->last = *sample;
    run_stats_add_peak(stats, sample->spike > 0 ? sample->weight + sample->spike : 0);
}

void run_stats_add_peak(RunStats *stats, uint64_t weight)
{
    if (weight <= stats->at_peak.weight)
        return;

    /* Who held it is not known. The kernel's own limit cannot have been passed. */
    uint64_t swapped = less_by(stats->last.weight, stats->last.used);
    if (stats->last.enforced)
        weight = MAX(MIN(weight, more_by(stats->last.budget, swapped)), stats->at_peak.weight);
    if (weight > share_of(stats->at_peak.weight, PERCENT(125)))
        stats->at_peak.n = 0;
    stats->at_peak.weight = weight;
    stats->peak_used = MAX(stats->peak_used, weight - MIN(swapped, weight));
}

static bool decision_kills_for_memory(const Decision *decision)
{
    return decision->action == ACTION_OOM ||
           (decision->action == ACTION_KILL &&
            (decision->reason == REASON_BREAKS_BUDGET || decision->reason == REASON_OVER_BUDGET));
}

void run_stats_add_decision(RunStats *stats, const Governor *governor, const Decision *decision)
{
    if (governor_observes(governor) && decision->action != ACTION_OOM)
        return;

    stats->actions[decision->action] += decision->reason != REASON_LEFT_BEHIND;
    stats->n_retries += decision->reason == REASON_RETRY;
    stats->n_preempted += decision->action == ACTION_KILL && decision->reason == REASON_MAKES_WAY;
    stats->killed_over_budget |= decision->action == ACTION_KILL && decision->reason == REASON_OVER_BUDGET;
    uint64_t frozen_usec =
        decision->action == ACTION_THAW && decision->worker ? decision->worker->batch.all_frozen_usec : 0;
    if (frozen_usec > stats->longest_freeze_usec) {
        stats->longest_freeze_usec = frozen_usec;
        victim_set(&stats->longest_frozen, decision->pid, decision->name, 0);
    }
    if (!decision_kills_for_memory(decision) || stats->n_kills++ > 0)
        return;

    const Worker *worker = decision->worker;
    victim_set(&stats->victim, decision->pid, decision->name, decision->bytes);
    stats->victim_max = worker ? worker->want.max : UNLIMITED;
}

void run_stats_settle_kills(RunStats *stats, unsigned n_oom_kills)
{
    unsigned n_missed = (unsigned)less_by(n_oom_kills, stats->actions[ACTION_OOM]);
    if (stats->n_kills == 0)
        stats->victim_max = UNLIMITED;
    stats->actions[ACTION_OOM] += n_missed;
    stats->n_kills += n_missed;
}

/* Rounds up to a size that is easy to type. */
static uint64_t size_round_up(uint64_t bytes)
{
    uint64_t step = MIB(1);
    while (bytes > 16 * step)
        step *= 2;
    if (bytes > GIB(1))
        step = MAX(step, MIB(512));
    return (bytes + step - 1) / step * step;
}

/* Stalls are normal with swap, and a command that was ended by SIGINT or SIGTERM did not fail by itself. */
static bool stalls_can_explain(const RunStats *stats, int status)
{
    return status != 0 && status != 128 + SIGINT && status != 128 + SIGTERM && !stats->at_peak.had_swap;
}

static Cause cause_find(const RunStats *stats, int status)
{
    /* A killed job that was retried has lost time but no work, so it does not count. */
    if (stats->n_kills > less_by(stats->n_retries, stats->n_preempted))
        return CAUSE_KILL;
    if (stats->heap_death.victim.pid > 0 && stats->heap_death.is_sure)
        return CAUSE_HEAP;

    uint64_t run_usec = stats->last.now_usec - stats->started_usec;
    bool mattered = stats->heavy_stall_end_usec > 0;
    bool dominated = mattered && stats->heavy_stall_usec >= run_usec / 3;
    bool recent = mattered && stats->last.now_usec - stats->heavy_stall_end_usec <= RECENT_STALL_USEC;
    bool lasted = status != 0 && stats->longest_streak_usec >= STREAK_TIMES_OUT_USEC;
    if (!lasted && !(stalls_can_explain(stats, status) ? recent : dominated))
        return stats->heap_death.victim.pid > 0 ? CAUSE_HEAP
               : run_stats_overran(stats)       ? CAUSE_OVERRUN
                                                : CAUSE_NONE;

    return !stats->at_peak.had_swap && stats->heavy_stall_refaults >= THRASHING_REFAULTS ? CAUSE_THRASHING
                                                                                         : CAUSE_STALL;
}

static Bound bound_find(const RunStats *stats, Cause cause)
{
    uint64_t budget = stats->last.budget;
    if (cause == CAUSE_OVERRUN || stats->killed_over_budget)
        return BOUND_BUDGET;
    if (cause != CAUSE_KILL && stats->heavy_stall_occupied < share_of(budget, THRESHOLD_UNDER_PRESSURE))
        return stats->heavy_stall_at_high ? BOUND_WORKER_HIGH : BOUND_OUTSIDE;
    if (stats->budget_was_hit)
        return BOUND_BUDGET;
    if (!stats->last.enforced)
        return BOUND_OUTSIDE;
    if (cause != CAUSE_KILL)
        return BOUND_BUDGET;
    if (stats->victim.weight >= stats->victim_max / 2)
        return BOUND_WORKER_MAX;
    return stats->peak_used >= share_of(budget, THRESHOLD_ACTION) ? BOUND_BUDGET : BOUND_OUTSIDE;
}

static uint64_t need_estimate(const RunStats *stats, const Diagnosis *diagnosis)
{
    if (diagnosis->bound == BOUND_WORKER_MAX)
        return CUT_SHORT_FACTOR * stats->victim_max;

    /* Its file working set is at most the page cache that it had plus the pages that it had to read again. */
    uint64_t had = diagnosis->bound == BOUND_BUDGET ? stats->last.budget
                                                    : MAX(stats->peak_used, stats->heavy_stall_occupied);
    uint64_t files = stats->heavy_stall_cache + MIN(stats->heavy_stall_refaults * stats->page_size, 2 * had);
    uint64_t seen = share_of(MAX(stats->at_peak.weight + files, had), MARGIN);
    return diagnosis->cut_short ? MAX(seen, CUT_SHORT_FACTOR * had) : seen;
}

Diagnosis run_diagnose(const RunStats *stats, int status)
{
    Diagnosis diagnosis = { .cause = cause_find(stats, status) };
    if (diagnosis.cause == CAUSE_NONE)
        return diagnosis;

    if (diagnosis.cause == CAUSE_HEAP)
        return (Diagnosis){ CAUSE_HEAP, .failed = stats->heap_death.is_sure, .cut_short = true };

    diagnosis.bound = bound_find(stats, diagnosis.cause);
    diagnosis.failed = diagnosis.cause == CAUSE_KILL
                           ? status != 0
                           : diagnosis.cause != CAUSE_OVERRUN && stalls_can_explain(stats, status);
    diagnosis.cut_short = diagnosis.failed || diagnosis.cause == CAUSE_KILL || status > 128;
    if (diagnosis.bound != BOUND_WORKER_HIGH)
        diagnosis.suggested = size_round_up(need_estimate(stats, &diagnosis));
    return diagnosis;
}
