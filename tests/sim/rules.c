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
    Reason warned;                   /* in the last step */
} Notes;

typedef struct Referee {
    Crowd crowd;
    Notes notes[CROWD_MAX];
    uint64_t max;
    size_t most_workers;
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
        RULE(policy_runs_jobs(policy) || worker->batch.can_retry);
    if (decision->action == ACTION_RECLAIM)
        RULE(policy->reclaim.enabled && decision->amount <= governor->sample.swap_free);
    if (decision_signals(decision))
        RULE(!worker->want.frozen);
    if (decision->action == ACTION_RECYCLE || decision->reason == REASON_LEFT_BEHIND)
        RULE(worker->limits.held_usec == 0 && worker->want.high >= worker->sample.charged + ROOM_TO_EXIT);
}

static void decisions_check(Referee *referee)
{
    const Governor *governor = &referee->crowd.governor;
    size_t n_general = 0;

    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions) {
        RULE(decision->reason != REASON_NONE);
        n_general += !decision->worker;
        if (decision_is_remedy(decision))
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

static void step_check(Referee *referee)
{
    size_t n_jobs = 0, n_frozen = 0;

    decisions_check(referee);
    workload_check(referee);
    for (size_t i = 0; i < CROWD_MAX; i++) {
        const Worker *worker = &referee->crowd.workers[i].worker;
        Notes *notes = &referee->notes[i];
        if (!referee->crowd.workers[i].present || worker->sample.gone)
            continue;
        if (notes->pid != worker->pid)
            *notes = (Notes){ .pid = worker->pid, .max = UNLIMITED };
        words_check(referee, worker, notes);
        wants_check(referee, worker, notes);
        n_jobs += !worker->is_leader;
        n_frozen += worker->want.frozen;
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

static bool seed_holds(unsigned seed, unsigned counts[N_ACTIONS][N_REASONS])
{
    Referee referee = { .max = UNLIMITED };
    Governor *governor = &referee.crowd.governor;
    crowd_init(&referee.crowd, seed);

    for (unsigned step = 0; step < STEPS && !referee.broken; step++) {
        crowd_advance(&referee.crowd);
        governor_step(governor);
        step_check(&referee);
        ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
            counts[decision->action][decision->reason]++;
        crowd_obey(&referee.crowd);
        concurrency_check(&referee);
        if (referee.broken)
            printf("seed %u, step %u: %s\n", seed, step, referee.broken);
    }
    crowd_done(&referee.crowd);
    return !referee.broken;
}

TEST(the_rules_hold_for_all_stages_together)
{
    static const struct {
        Action action;
        Reason reason;
    } reached[] = {
        { ACTION_LEAK, REASON_LEAKING },       { ACTION_RECLAIM, REASON_IDLE },
        { ACTION_RECLAIM, REASON_NO_ROOM },    { ACTION_FREEZE, REASON_NO_ROOM },
        { ACTION_THAW, REASON_MAX_STALL },     { ACTION_THROTTLE, REASON_NO_ROOM },
        { ACTION_THROTTLE, REASON_PRESSURE },  { ACTION_UNTHROTTLE, REASON_MAX_STALL },
        { ACTION_RECYCLE, REASON_ABOVE_HIGH }, { ACTION_RECYCLE, REASON_NEAR_BUDGET },
        { ACTION_RECYCLE, REASON_LEAKING },    { ACTION_RECYCLE, REASON_HOST_SHORT },
        { ACTION_KILL, REASON_MAKES_WAY },     { ACTION_KILL, REASON_BREAKS_BUDGET },
        { ACTION_KILL, REASON_LEFT_BEHIND },   { ACTION_RECYCLED, REASON_REPLACED },
        { ACTION_WARN, REASON_NOT_RESIZED },   { ACTION_KILL, REASON_GRACE_ENDED },
    };
    unsigned counts[N_ACTIONS][N_REASONS] = { 0 };

    for (unsigned seed = (unsigned)setting("RULES_SEEDS", 300); seed > 0; seed--)
        CU_ASSERT(seed_holds(seed, counts));

    /* A rule is tested only if its stage had something to do. */
    ARRAY_FOREACH(row, reached, ELEMENTSOF(reached)) {
        if (counts[row->action][row->reason] == 0)
            printf("never reached: %s, %s\n", action_code(row->action), reason_code(row->reason));
        CU_ASSERT(counts[row->action][row->reason] > 0);
    }
}
