/*
 * The rules of docs/dev/architecture.md, after every step of all the stages together.
 * A failure prints its seed. RULES_SEEDS in the environment sets how many are tried.
 */
#include <stdio.h>

#include "sim/crowd.h"
#include "sim/setting.h"

#define STEPS 400
#define ROOM_TO_EXIT MIB(4)

/* What is remembered of a worker from one step to the next. */
typedef struct Notes {
    pid_t pid;
    uint64_t max;
    uint64_t frozen_usec, held_usec; /* since when, or 0 */
    uint64_t rest_weight; /* of a replacement that had stopped growing soon after its start, or 0 */
    Reason warned;        /* in the last step */
} Notes;

typedef struct Referee {
    Crowd crowd;
    Notes notes[CROWD_MAX];
    uint64_t max;
    size_t most_workers;
    bool was_off;     /* recycling, at any step so far */
    bool was_near;    /* its budget or a limit, at any step so far */
    pid_t missed_pid; /* the newest process when a replacement last failed to come, or 0 */
    unsigned n_calm_steps, n_guarded_steps;
    const char *broken; /* the first rule that was */
} Referee;

#define RULE(holds) (referee->broken = referee->broken || (holds) ? referee->broken : #holds)

static bool decision_signals(const Decision *decision)
{
    return decision->action == ACTION_RECYCLE || decision->action == ACTION_KILL;
}

static bool decision_is_remedy(const Decision *decision)
{
    return decision_signals(decision) || decision->action == ACTION_FREEZE ||
           decision->action == ACTION_RECLAIM || (decision->action == ACTION_THROTTLE && decision->worker);
}

static void remedy_check(Referee *referee, const Decision *decision)
{
    const Governor *governor = &referee->crowd.governor;
    const Policy *policy = governor->policy;
    const Worker *worker = decision->worker;
    const SimWorker *sim = CONTAINER_OF(decision->worker, SimWorker, worker);
    bool makes_way = decision->reason == REASON_MAKES_WAY;
    /* A unit counts as protected while systemd stops it, so a recycle that has begun is seen through. */
    bool sees_through = decision->action == ACTION_KILL && !makes_way;

    RULE(!governor->sample.watch_only);
    RULE(!worker->is_leader && !worker->sample.gone);
    RULE(sees_through ? sim->signalled : !worker->is_protected);
    RULE(!makes_way || worker->batch.can_retry);
    if (decision->action == ACTION_RECYCLE)
        RULE(policy->recycle.method != RECYCLE_NONE && !sim->signalled);
    if (decision->action == ACTION_FREEZE)
        RULE(policy_runs_jobs(policy) || worker->batch.can_retry || worker->limits.held_usec > 0);
    if (decision->action == ACTION_RECLAIM)
        RULE(policy->reclaim.enabled && decision->amount <= governor->sample.swap_free);
    if (decision_signals(decision))
        RULE(!worker->want.frozen);
    if (decision->action == ACTION_RECYCLE || decision->reason == REASON_LEFT_BEHIND)
        RULE(worker->limits.held_usec == 0 && worker->want.high >= worker->sample.charged + ROOM_TO_EXIT);
}

/* Unlike the other remedies, it may be for a leader. */
static void relief_check(Referee *referee, const Decision *decision)
{
    const Governor *governor = &referee->crowd.governor;
    const Worker *worker = decision->worker;
    RULE(governor->policy->relief.method != RELIEF_NONE && !governor->sample.watch_only);
    RULE(!worker->is_protected && !worker->sample.gone);
    RULE(!CONTAINER_OF(decision->worker, SimWorker, worker)->signalled);
}

static void decisions_check(Referee *referee)
{
    const Governor *governor = &referee->crowd.governor;
    size_t n_general = 0;

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        RULE(decision->reason != REASON_NONE);
        n_general += !decision->worker;
        if (decision->action == ACTION_RELIEF && decision->worker)
            relief_check(referee, decision);
        else if (decision_is_remedy(decision))
            remedy_check(referee, decision);
        else if (decision->action == ACTION_THROTTLE &&
                 governor->policy->throttle.method != THROTTLE_JOBSERVER)
            RULE(!governor->sample.watch_only && decision->to >= governor->policy->throttle.min);
    }
    RULE(n_general <= DECISIONS_PER_WORKLOAD + 2 * governor->recycle.n_replacements);
    RULE(governor->n_decisions <= governor->decisions_capacity);
}

static void words_check(Referee *referee, const Worker *worker, Notes *notes)
{
    const Governor *governor = &referee->crowd.governor;
    Reason warned = REASON_NONE;
    size_t n_decisions = 0;

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        n_decisions += decision->worker == worker;
        if (decision->worker == worker && decision->action == ACTION_WARN && decision->detail)
            warned = decision->reason;
    }
    RULE(n_decisions <= DECISIONS_PER_WORKER);
    RULE(warned == REASON_NONE || warned != notes->warned);
    notes->warned = warned;
}

/* The core must also ask for the step that ends a stall. */
static void stall_check(Referee *referee, bool stalled, uint64_t *since_usec)
{
    const Governor *governor = &referee->crowd.governor;
    if (!stalled || *since_usec == 0)
        *since_usec = stalled ? governor->sample.now_usec : 0;
    RULE(!stalled || governor->want.step_usec <= *since_usec + governor->policy->workers.max_stall_usec);
}

static void wants_check(Referee *referee, const Worker *worker, Notes *notes)
{
    const Governor *governor = &referee->crowd.governor;
    const WorkerWant *want = &worker->want;
    bool held = worker->sample.charged > want->high;

    stall_check(referee, want->frozen, &notes->frozen_usec);
    stall_check(referee, held, &notes->held_usec);
    RULE(want->max >= notes->max || want->max > worker->sample.weight);
    notes->max = want->max;

    if (!worker_is_governable(worker))
        RULE(!want->frozen && !held && want->max == UNLIMITED);
    if (governor->sample.watch_only || governor_observes(governor))
        RULE(!want->frozen && want->high == UNLIMITED && !want->memory_low && !want->cpu_weight_high);
    if (governor_observes(governor))
        RULE(want->max == UNLIMITED && want->question != QUESTION_BEFORE);
}

static void workload_check(Referee *referee)
{
    const Governor *governor = &referee->crowd.governor;
    RULE(governor->want.step_usec > governor->sample.now_usec);
    RULE(governor->want.max >= referee->max || governor->want.max > governor->sample.used);
    referee->max = governor->want.max;

    if (governor_observes(governor)) {
        RULE(governor->want.max == UNLIMITED);
        for (const JobRequest *request = governor->batch.requests; request; request = request->next)
            RULE(request->admitted);
    }
    if (governor->policy->throttle.method == THROTTLE_JOBSERVER)
        RULE(governor->batch.slots >= governor->policy->throttle.min);
}

static bool workload_is_well_inside(const Governor *governor)
{
    const Policy *policy = governor->policy;
    uint64_t forecast = 0;
    WORKER_FOREACH(worker, governor) {
        if (worker->sample.weight > MIN(policy->workers.high, policy->workers.max) / 2)
            return false;
        forecast += worker->batch.forecast.peak;
    }
    return governor->sample.weight + forecast <= governor->sample.budget / 2 &&
           governor->sample.host_shortfall == 0;
}

/* Rule 12. What the operator or the policy asks for at any weight is left out. */
static void harmlessness_check(Referee *referee)
{
    const Governor *governor = &referee->crowd.governor;
    /* A job of unknown size may take most of the budget, so such jobs are frozen however small. */
    referee->was_near |= policy_runs_jobs(governor->policy) || referee->crowd.uses_requests;
    referee->was_near |= !referee->crowd.is_sound || !workload_is_well_inside(governor);
    if (referee->was_near)
        return;

    referee->n_calm_steps++;
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        bool asked = decision->reason == REASON_REQUESTED || decision->reason == REASON_LEAKING ||
                     (decision->action == ACTION_KILL && decision->worker->recycle.signalled_usec > 0);
        RULE(asked || decision->action == ACTION_RECLAIM || !decision_is_remedy(decision));
        RULE(asked || decision->action != ACTION_RELIEF);
    }
}

/* Rule 13: a replacement that has not grown since its start is not recycled in a shortage. */
static void gain_check(Referee *referee, const SimWorker *sim, Notes *notes)
{
    const Governor *governor = &referee->crowd.governor;
    const Worker *worker = &sim->worker;
    uint64_t now = governor->sample.now_usec;

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
        if (decision->worker == worker && decision->action == ACTION_RECYCLE && !worker->recycle.prepared &&
            (decision->reason == REASON_NEAR_BUDGET || decision->reason == REASON_HOST_SHORT))
            RULE(worker->sample.weight > notes->rest_weight);

    /* The core takes note of a worker's weight only while recycling is on. */
    referee->was_off |= governor->policy->recycle.method == RECYCLE_NONE;
    if (notes->rest_weight == 0 && !referee->was_off && worker->recycle.restart_loop.is_replacement &&
        worker->recycle.phase == PHASE_RUNNING && !worker->is_protected &&
        worker->sample.weight >= sim->size && now > sim->grew_usec + SECONDS(1) &&
        now < worker->born_usec + SECONDS(20))
        notes->rest_weight = sim->size;
}

/* Rule 13: a master that has forked nothing since a replacement failed to come keeps one worker. */
static void last_worker_check(Referee *referee)
{
    const Crowd *crowd = &referee->crowd;
    const Governor *governor = &crowd->governor;
    size_t n_left = 0;
    bool recycles = false, has_new = false;
    ARRAY_FOREACH(sim, crowd->workers + 1, CROWD_MAX - 1) {
        const WorkerSample *sample = &sim->worker.sample;
        n_left += sim->present && !sim->signalled && !sample->gone && !sample->top_gone;
        has_new |= sim->present && sim->worker.born_usec + SECONDS(1) >= governor->recycle.last_usec;
    }

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        recycles |= decision->action == ACTION_RECYCLE;
        if (decision->reason == REASON_NO_REPLACEMENT && !has_new && !crowd->policy.recycle.ready_command)
            referee->missed_pid = crowd->last_pid;
    }
    if (referee->missed_pid == crowd->last_pid && crowd->policy.recycle.replace_timeout_usec > 0) {
        referee->n_guarded_steps++;
        RULE(!recycles || n_left > 1);
    }
}

static void step_check(Referee *referee)
{
    size_t n_jobs = 0, n_frozen = 0;

    decisions_check(referee);
    workload_check(referee);
    harmlessness_check(referee);
    last_worker_check(referee);
    for (size_t i = 0; i < CROWD_MAX; i++) {
        const Worker *worker = &referee->crowd.workers[i].worker;
        Notes *notes = &referee->notes[i];
        if (!referee->crowd.workers[i].present || worker->sample.gone)
            continue;
        if (notes->pid != worker->pid)
            *notes = (Notes){ .pid = worker->pid, .max = UNLIMITED };
        words_check(referee, worker, notes);
        wants_check(referee, worker, notes);
        gain_check(referee, &referee->crowd.workers[i], notes);
        n_jobs += !worker->is_leader;
        n_frozen += worker->want.frozen && worker->limits.frozen_usec == 0;
    }
    RULE(n_frozen == 0 || n_frozen < n_jobs);
    referee->most_workers = MAX(referee->most_workers, referee->crowd.governor.n_workers - 1);
}

/* One that will not die gives up its place. A share is of the workers that there were when they were chosen.
 */
static void concurrency_check(Referee *referee)
{
    size_t n_down = 0;
    ARRAY_FOREACH(sim, referee->crowd.workers, CROWD_MAX)
        n_down += sim->present && sim->signalled && !sim->worker.recycle.stuck;
    RULE(n_down <= MAX(amount_of(referee->crowd.policy.recycle.concurrency, referee->most_workers), 1));
}

typedef struct Tally {
    unsigned counts[N_ACTIONS][N_REASONS];
    unsigned n_calm_steps, n_guarded_steps;
} Tally;

static bool seed_holds(unsigned seed, Tally *tally)
{
    Referee referee = { .max = UNLIMITED };
    Governor *governor = &referee.crowd.governor;
    crowd_init(&referee.crowd, seed);

    for (unsigned step = 0; step < STEPS && !referee.broken; step++) {
        crowd_advance(&referee.crowd);
        governor_step(governor);
        step_check(&referee);
        ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
            tally->counts[decision->action][decision->reason]++;
        crowd_obey(&referee.crowd);
        concurrency_check(&referee);
        if (referee.broken)
            printf("seed %u, step %u: %s\n", seed, step, referee.broken);
    }
    tally->n_calm_steps += referee.n_calm_steps;
    tally->n_guarded_steps += referee.n_guarded_steps;
    crowd_done(&referee.crowd);
    return !referee.broken;
}

TEST(the_rules_hold_for_all_stages_together)
{
    static const struct {
        Action action;
        Reason reason;
    } reached[] = {
        { ACTION_LEAK, REASON_LEAKING },         { ACTION_RECLAIM, REASON_IDLE },
        { ACTION_RECLAIM, REASON_NO_ROOM },      { ACTION_FREEZE, REASON_NO_ROOM },
        { ACTION_THAW, REASON_MAX_STALL },       { ACTION_THROTTLE, REASON_NO_ROOM },
        { ACTION_THROTTLE, REASON_PRESSURE },    { ACTION_UNTHROTTLE, REASON_MAX_STALL },
        { ACTION_RECYCLE, REASON_ABOVE_HIGH },   { ACTION_RECYCLE, REASON_NEAR_BUDGET },
        { ACTION_RECYCLE, REASON_LEAKING },      { ACTION_RECYCLE, REASON_HOST_SHORT },
        { ACTION_KILL, REASON_MAKES_WAY },       { ACTION_KILL, REASON_BREAKS_BUDGET },
        { ACTION_KILL, REASON_LEFT_BEHIND },     { ACTION_RECYCLED, REASON_REPLACED },
        { ACTION_WARN, REASON_NOT_RESIZED },     { ACTION_KILL, REASON_GRACE_ENDED },
        { ACTION_FREEZE, REASON_NEAR_BUDGET },   { ACTION_WARN, REASON_NOT_RECYCLABLE },
        { ACTION_WARN, REASON_HOST_NOT_HELPED }, { ACTION_RELIEVED, REASON_GAVE_BACK },
        { ACTION_WARN, REASON_NOT_RELIEVED },
    };
    Tally tally = { 0 };

    for (unsigned seed = (unsigned)setting("RULES_SEEDS", 1500); seed > 0; seed--)
        CU_ASSERT(seed_holds(seed, &tally));

    /* A rule is tested only if its stage had something to do. */
    CU_ASSERT(tally.n_calm_steps > 0 && tally.n_guarded_steps > 0);
    ARRAY_FOREACH(row, reached, ELEMENTSOF(reached)) {
        if (tally.counts[row->action][row->reason] == 0)
            printf("never reached: %s, %s\n", action_code(row->action), reason_code(row->reason));
        CU_ASSERT(tally.counts[row->action][row->reason] > 0);
    }
}
