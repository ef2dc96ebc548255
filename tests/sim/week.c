/*
 * A fleet of Salt proxies in simulated time, governed by the real core. docs/dev/leak-detection.md has the
 * model. WEEK_WORKERS sets the size of the week's fleet, and WEEK_STEP_MS the least time between its steps.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/map.h"
#include "core/governor.h"
#include "sim/dice.h"
#include "sim/setting.h"
#include "unit/test.h"

#define SHARE_OF_HOST MIB(200)
#define POLL_USEC SECONDS(10)
#define RAMP_A_MINUTE MIB(12)
#define STAIR MIB(22)
#define WARM_UP_USEC SECONDS(10)
#define ANSWER_USEC MSEC(300)

typedef enum Kind {
    KIND_SOUND,
    KIND_RAMP,   /* reconnects for good, from some time after each start */
    KIND_STAIRS, /* keeps something of each job */
} Kind;

typedef struct Unit {
    Worker worker;
    Kind kind;
    bool is_up, is_stopping;
    uint64_t base, stairs;
    uint64_t ramp_usec;           /* when its ramp begins */
    uint64_t job_usec, idle_usec; /* when its next job begins, and when the last one ends */
    uint64_t change_usec;         /* when its stop or start is over */
    uint64_t answer_usec;         /* when the hook that runs will answer, or 0 */
} Unit;

typedef struct Outcome {
    uint64_t n_steps, n_restarts, n_ahead, n_leaks, n_records, n_hooks;
    uint64_t n_sound_restarted, n_sound_accused, n_jobs_lost, n_kills;
    uint64_t most_used, max_weight;
    uint64_t n_visits; /* of a worker by a step */
    uint64_t digest;   /* of each decision, with its time and worker */
    size_t most_down;
} Outcome;

typedef struct Fleet {
    Policy policy;
    Governor governor;
    Dice dice;
    Unit *units;
    size_t n_units;
    uint64_t now_usec;
    bool visits_all;
    Outcome outcome;
} Fleet;

static uint64_t fleet_after(Fleet *fleet, double least_seconds, double most_seconds)
{
    return fleet->now_usec + (uint64_t)(1e6 * dice_scale(&fleet->dice, least_seconds, most_seconds));
}

static uint64_t fleet_next_job(Fleet *fleet)
{
    return fleet->now_usec + (uint64_t)dice_wait(&fleet->dice, (double)MINUTES(15));
}

static void unit_start(Fleet *fleet, Unit *unit)
{
    unit->worker = (Worker){
        .pid = 1,
        .name = "salt-proxy",
        .identity = (uint64_t)(unit - fleet->units) + 1,
        .born_usec = fleet->now_usec,
    };
    CU_ASSERT_FATAL(governor_add_worker(&fleet->governor, &unit->worker) == 0);
    unit->is_up = true;
    unit->is_stopping = false;
    unit->stairs = unit->idle_usec = unit->answer_usec = 0;
    unit->change_usec = NEVER;
    unit->ramp_usec = unit->kind == KIND_RAMP ? fleet_after(fleet, 60, 6 * 3600) : NEVER;
    unit->job_usec = fleet_next_job(fleet);
}

static uint64_t unit_weight(const Unit *unit, uint64_t now)
{
    uint64_t age = now - unit->worker.born_usec;
    if (age < WARM_UP_USEC)
        return unit->base / 4 + unit->base * 3 / 4 * age / WARM_UP_USEC;
    return unit->base + unit->stairs + (now < unit->idle_usec ? MIB(4) : 0) +
           less_by(now, unit->ramp_usec) * RAMP_A_MINUTE / MINUTES(1);
}

static void unit_advance(Fleet *fleet, Unit *unit)
{
    uint64_t now = fleet->now_usec;
    if (now >= unit->change_usec && !unit->is_up) {
        unit_start(fleet, unit);
    } else if (now >= unit->change_usec) {
        unit->worker.sample.gone = true;
        worker_activate(&fleet->governor, &unit->worker);
        unit->change_usec = fleet_after(fleet, 0.5, 3);
    }
    if (!unit->is_up || unit->is_stopping)
        return;

    if (now >= unit->job_usec) {
        unit->idle_usec = MAX(unit->idle_usec, now);
        unit->idle_usec += fleet_after(fleet, 1, 60) - now;
        unit->job_usec = fleet_next_job(fleet);
        unit->stairs += unit->kind == KIND_STAIRS ? STAIR : 0;
    }
    if (unit->answer_usec > 0 && now >= unit->answer_usec) {
        worker_answer(&unit->worker, now < unit->idle_usec, now);
        unit->answer_usec = 0;
    }
}

/* The outcome goes by true weights. The governor sees only those that it asked for. */
static void fleet_measure(Fleet *fleet)
{
    Sample *sample = &fleet->governor.sample;
    Outcome *outcome = &fleet->outcome;
    bool measures_all = fleet->now_usec >= fleet->governor.want.measure_all_usec;
    uint64_t used = 0, seen = 0;
    size_t n_down = 0;

    ARRAY_FOREACH(unit, fleet->units, fleet->n_units) {
        Worker *worker = &unit->worker;
        unit_advance(fleet, unit);
        n_down += !unit->is_up || unit->is_stopping;
        if (!unit->is_up || worker->sample.gone)
            continue;

        uint64_t weight = unit_weight(unit, fleet->now_usec);
        if (measures_all || worker->want.watch)
            worker->sample = (WorkerSample){ .usec = fleet->now_usec,
                                             .weight = weight,
                                             .resident = weight,
                                             .charged = weight,
                                             .n_processes = 2 };
        used += weight;
        seen += worker->sample.weight;
        outcome->max_weight = MAX(outcome->max_weight, weight);
    }
    sample->now_usec = fleet->now_usec;
    sample->partial = !measures_all && !fleet->visits_all;
    sample->used = sample->weight = seen;
    outcome->most_used = MAX(outcome->most_used, used);
    outcome->most_down = MAX(outcome->most_down, n_down);
}

static void decision_apply(Fleet *fleet, const Decision *decision)
{
    Outcome *outcome = &fleet->outcome;
    outcome->n_records++;
    outcome->n_kills += decision->action == ACTION_KILL;
    uint64_t facts[] = { fleet->now_usec, decision->action, decision->reason, decision->bytes,
                         decision->worker ? decision->worker->identity : 0 };
    outcome->digest += hash_bytes(HASH_SEED, facts, sizeof(facts));
    if (!decision->worker)
        return;
    if (decision->action == ACTION_RELIEF)
        relief_answer(decision->worker, true, fleet->now_usec);

    Unit *unit = CONTAINER_OF(decision->worker, Unit, worker);
    if (decision->action == ACTION_LEAK) {
        outcome->n_leaks++;
        outcome->n_sound_accused += unit->kind == KIND_SOUND;
    } else if (decision->action == ACTION_RECYCLE) {
        outcome->n_restarts++;
        outcome->n_ahead += decision->reason == REASON_LEAKING;
        outcome->n_sound_restarted += unit->kind == KIND_SOUND;
        outcome->n_jobs_lost += fleet->now_usec < unit->idle_usec;
        unit->is_stopping = true;
        unit->change_usec = fleet_after(fleet, 0.2, 2);
    }
}

/* Returns when the next hook or restart ends. */
static uint64_t fleet_apply(Fleet *fleet)
{
    ARRAY_FOREACH(decision, fleet->governor.decisions, fleet->governor.n_decisions)
        decision_apply(fleet, decision);

    uint64_t next = NEVER;
    ARRAY_FOREACH(unit, fleet->units, fleet->n_units) {
        next = MIN(next, unit->change_usec);
        if (unit->is_up && unit->worker.sample.gone) {
            governor_remove_worker(&fleet->governor, &unit->worker);
            unit->is_up = false;
        }
        if (!unit->is_up || unit->is_stopping || unit->worker.want.question == QUESTION_NONE)
            continue;
        if (unit->answer_usec == 0) {
            unit->answer_usec = fleet->now_usec + ANSWER_USEC;
            fleet->outcome.n_hooks++;
        }
        next = MIN(next, unit->answer_usec);
    }
    return next;
}

static void fleet_init(Fleet *fleet, size_t n_units)
{
    *fleet = (Fleet){ .policy = policy_defaults, .dice = { 1 }, .n_units = n_units, .now_usec = 1 };
    Policy *policy = &fleet->policy;
    policy->workers.high = MIB(400);
    policy->workers.max = MIB(600);
    policy->recycle.method = RECYCLE_RESTART;
    policy->recycle.busy = BUSY_COMMAND;
    policy->recycle.concurrency = (Amount){ PERCENT(1), true };
    policy->recycle.spacing_usec = SECONDS(1);
    policy->leak.horizon_usec = MINUTES(15);

    governor_init(&fleet->governor, policy);
    fleet->governor.sample =
        (Sample){ .budget = n_units * SHARE_OF_HOST, .poll_usec = POLL_USEC, .n_cpus = 64 };
    fleet->units =
        mmap(NULL, n_units * sizeof(Unit), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CU_ASSERT_FATAL(fleet->units != MAP_FAILED);
    /* The run is bound by memory, and takes much less time in huge pages. */
    (void)madvise(fleet->units, n_units * sizeof(Unit), MADV_HUGEPAGE);

    ARRAY_FOREACH(unit, fleet->units, n_units) {
        if (dice_chance(&fleet->dice, 0.7))
            unit->kind = dice_chance(&fleet->dice, 0.25) ? KIND_RAMP : KIND_STAIRS;
        unit->base = (uint64_t)dice_between(&fleet->dice, MIB(80), MIB(120));
        unit_start(fleet, unit);
    }
}

static void fleet_run(Fleet *fleet, uint64_t usec, uint64_t step_least_usec)
{
    while (fleet->now_usec < usec) {
        fleet_measure(fleet);
        governor_step(&fleet->governor);
        fleet->outcome.n_steps++;
        fleet->outcome.n_visits += governor_n_visited(&fleet->governor);
        uint64_t next = fleet_apply(fleet);
        fleet->now_usec = MAX(MIN(next, fleet->governor.want.step_usec), fleet->now_usec + step_least_usec);
    }
    governor_done(&fleet->governor);
    munmap(fleet->units, fleet->n_units * sizeof(Unit));
}

static void outcome_print(const Fleet *fleet)
{
    const Outcome *outcome = &fleet->outcome;
    printf("\n%zu workers, %s, %" PRIu64 " steps, %" PRIu64 " records\n", fleet->n_units,
           format_time(fleet->now_usec).text, outcome->n_steps, outcome->n_records);
    printf("most in use %.1f%% of the budget, heaviest worker %s, most down at once %zu\n",
           100 * (double)outcome->most_used / (double)(fleet->n_units * SHARE_OF_HOST),
           format_size(outcome->max_weight).text, outcome->most_down);
    printf("%" PRIu64 " restarts (%" PRIu64 " ahead of need), %" PRIu64 " busy checks, %" PRIu64
           " leak records\n",
           outcome->n_restarts, outcome->n_ahead, outcome->n_hooks, outcome->n_leaks);
    printf("%" PRIu64 " jobs lost, %" PRIu64 " sound workers restarted, %" PRIu64 " called leaking\n",
           outcome->n_jobs_lost, outcome->n_sound_restarted, outcome->n_sound_accused);
}

static void fleet_check(const Fleet *fleet)
{
    const Outcome *outcome = &fleet->outcome;
    CU_ASSERT(outcome->most_used <= fleet->n_units * SHARE_OF_HOST);
    CU_ASSERT(outcome->max_weight <= fleet->policy.workers.max);
    CU_ASSERT(outcome->most_down <= MAX(fleet->n_units / 100, 1));
    CU_ASSERT_EQUAL(outcome->n_jobs_lost, 0);
    CU_ASSERT_EQUAL(outcome->n_kills, 0);
    CU_ASSERT_EQUAL(outcome->n_sound_restarted, 0);
    CU_ASSERT_EQUAL(outcome->n_sound_accused, 0);
    CU_ASSERT(outcome->n_ahead > 0);
    CU_ASSERT(outcome->n_hooks < 4 * outcome->n_restarts);
    CU_ASSERT(outcome->n_records < 5 * outcome->n_restarts);
}

TEST(a_week_keeps_the_budget)
{
    Fleet fleet;
    fleet_init(&fleet, (size_t)setting("WEEK_WORKERS", 100));
    fleet_run(&fleet, HOURS(7 * 24), MSEC(setting("WEEK_STEP_MS", 10)));
    fleet_check(&fleet);
    if (getenv("WEEK_WORKERS"))
        outcome_print(&fleet);
}

TEST(the_same_fleet_breaks_its_budget_unaided)
{
    Fleet fleet;
    fleet_init(&fleet, 100);
    fleet.policy.recycle.method = RECYCLE_NONE;
    fleet_run(&fleet, HOURS(2), SECONDS(1));
    CU_ASSERT(fleet.outcome.most_used > fleet.n_units * SHARE_OF_HOST);
}

/* Spacing lets fewer go than need to, so that the queue is hours long. */
TEST(a_long_queue_costs_no_job)
{
    Fleet fleet;
    fleet_init(&fleet, 500);
    fleet.policy.recycle.spacing_usec = MINUTES(2);
    fleet_run(&fleet, HOURS(8), SECONDS(3));
    fleet_check(&fleet);
}

static void policy_as_is(_unused_ Fleet *fleet)
{
}

static void policy_with_max_age(Fleet *fleet)
{
    fleet->policy.recycle.max_age_usec = MINUTES(50);
}

static void policy_with_auto_high(Fleet *fleet)
{
    fleet->policy.workers.high = SIZE_AUTO;
}

static void policy_with_shortages(Fleet *fleet)
{
    fleet->policy.leak.horizon_usec = 0;
    fleet->governor.sample.budget = fleet->n_units * MIB(170);
}

static void policy_with_relief(Fleet *fleet)
{
    policy_with_shortages(fleet);
    fleet->policy.relief.method = RELIEF_SIGNAL;
}

TEST(skipping_workers_at_rest_changes_no_decision)
{
    static void (*const variants[])(Fleet *) = { policy_as_is, policy_with_max_age, policy_with_auto_high,
                                                 policy_with_shortages, policy_with_relief };
    ARRAY_FOREACH(vary, variants, ELEMENTSOF(variants)) {
        Fleet fleets[2], *skipping = &fleets[0], *visiting = &fleets[1];
        ARRAY_FOREACH(fleet, fleets, ELEMENTSOF(fleets)) {
            fleet_init(fleet, 150);
            fleet->visits_all = fleet == visiting;
            (*vary)(fleet);
            fleet_run(fleet, HOURS(2), MSEC(100));
        }
        CU_ASSERT(skipping->outcome.n_restarts > 50);
        CU_ASSERT_EQUAL(skipping->outcome.digest, visiting->outcome.digest);
        CU_ASSERT(skipping->outcome.n_visits < visiting->outcome.n_visits / 3);
    }
}
