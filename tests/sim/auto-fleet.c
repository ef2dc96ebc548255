#include "sim/auto-fleet.h"

#include "core/governor.h"
#include "unit/test.h"

#define DAY 86400.0
#define RUN_SECONDS (7 * DAY)
#define STEP_SECONDS 10.0
#define PLACES_MAX 24
#define PROGRAMS_MAX 3
#define TOO_LATE_TIMES 3
#define TOO_EARLY_TIMES 0.05 /* of its sound size: a leak that has added less was not the reason */
#define CLOCK_START DAY      /* workers may be older than the governor */

/* A worker, and those that replace it. */
typedef struct Place {
    Worker worker;
    Trace trace;
    Program *program;
    bool leaks, is_up, is_told, is_scored, has_forerunner;
    double deploy; /* when it is restarted for the next release */
} Place;

typedef struct Fleet {
    Policy policy;
    Governor governor;
    Dice dice;
    Shape shape;
    Program programs[PROGRAMS_MAX], releases[PROGRAMS_MAX];
    Place places[PLACES_MAX];
    size_t n_places;
    double now, release;
    pid_t last_pid;
    FleetScore score;
} Fleet;

static uint64_t usec_of(double seconds)
{
    return (uint64_t)((CLOCK_START + seconds) * 1e6);
}

static void place_start(Fleet *fleet, Place *place, double born)
{
    Program *program = place->program;
    if (born >= fleet->release)
        program = &fleet->releases[program - fleet->programs];

    Program own = *program;
    own.n_leaking = place->leaks;
    own.staggered = false;
    place->trace = trace_generate(&fleet->dice, &own, 0);
    place->trace.program = program;
    place->trace.born = born;
    place->trace.last = MAX(born, fleet->now - STEP_SECONDS);
    place->trace.next_stair += born;

    place->worker = (Worker){ .pid = ++fleet->last_pid, .name = "app", .born_usec = usec_of(born) };
    place->worker.identity = fleet->shape == SHAPE_POOL ? 0 : (uint64_t)(place - fleet->places) + 1;
    CU_ASSERT_FATAL(governor_add_worker(&fleet->governor, &place->worker) == 0);
    place->is_up = true;
    place->is_told = place->is_scored = false;
}

static void leaker_score(Fleet *fleet, Place *place, bool caught)
{
    if (place->is_scored)
        return;
    fleet->score.n_all++;
    fleet->score.n_all_caught += caught;
    fleet->score.n_first += !place->has_forerunner;
    fleet->score.n_first_caught += !place->has_forerunner && caught;
    place->is_scored = place->has_forerunner = true;
}

static void place_advance(Fleet *fleet, Place *place)
{
    Worker *worker = &place->worker;
    if (!place->is_up)
        place_start(fleet, place, fleet->now - dice_between(&fleet->dice, 0, STEP_SECONDS / 2));
    if (place->is_told || fleet->now >= place->deploy) {
        place->deploy = fleet->now >= place->deploy ? INFINITY : place->deploy;
        worker->sample.gone = true;
        return;
    }

    Trace *trace = &place->trace;
    double weight = trace_weight(trace, fleet->now, program_load(trace->program, fleet->now + DAY));
    worker->sample = (WorkerSample){ .usec = usec_of(fleet->now), .weight = (uint64_t)weight };
    fleet->score.sound_days += place->leaks ? 0 : STEP_SECONDS / DAY;

    /* One that was past the mark before memgov came cannot be caught in time, and is not counted. */
    bool too_late = place->leaks && weight >= TOO_LATE_TIMES * trace_sound_weight(trace);
    if (too_late && fleet->now == 0)
        place->is_scored = true;
    else if (too_late)
        leaker_score(fleet, place, false);
}

static void recycle_score(Fleet *fleet, Place *place)
{
    const Trace *trace = &place->trace;
    bool has_leaked = trace->leaked * trace->base >= TOO_EARLY_TIMES * trace_sound_weight(trace);
    place->is_told = true;
    if (has_leaked)
        leaker_score(fleet, place, true);
    fleet->score.n_wrong += !has_leaked;
    fleet->score.n_early += !has_leaked && trace->leaked > 0;
}

static void fleet_step(Fleet *fleet)
{
    Governor *governor = &fleet->governor;
    ARRAY_FOREACH(place, fleet->places, fleet->n_places)
        place_advance(fleet, place);

    governor->sample.now_usec = usec_of(fleet->now);
    governor_step(governor);
    ARRAY_FOREACH(decision, governor->decisions, governor->n_decisions)
        if (decision->action == ACTION_RECYCLE)
            recycle_score(fleet, CONTAINER_OF(decision->worker, Place, worker));

    ARRAY_FOREACH(place, fleet->places, fleet->n_places) {
        if (place->worker.sample.gone) {
            governor_remove_worker(governor, &place->worker);
            place->is_up = false;
        }
    }
}

/* Half of the fleets get a release that weighs from half to four times as much. */
static void programs_generate(Fleet *fleet, Habit habit, Flaw flaw)
{
    Dice *dice = &fleet->dice;
    fleet->release = dice_chance(dice, 0.5) ? dice_between(dice, 0, RUN_SECONDS) : INFINITY;
    for (size_t i = 0; i < PROGRAMS_MAX; i++) {
        Habit own = i == 0 ? habit : (Habit)dice_between(dice, 0, N_HABITS);
        fleet->programs[i] = program_generate(dice, own, flaw, fleet->shape != SHAPE_LONE);
        if (flaw == FLAW_NONE && dice_chance(dice, 0.1))
            fleet->programs[i].base = dice_scale(dice, (double)MIB(1), (double)MIB(20));
        fleet->releases[i] = fleet->programs[i];
        fleet->releases[i].base *= dice_scale(dice, 0.5, 4);
    }
}

/* Half of the fleets have run for up to 12 hours when memgov comes. */
static void places_generate(Fleet *fleet)
{
    Dice *dice = &fleet->dice;
    size_t n_programs = fleet->shape == SHAPE_UNITS ? (size_t)dice_between(dice, 1, PROGRAMS_MAX + 1) : 1;
    double born = dice_chance(dice, 0.5) ? -dice_scale(dice, 60, DAY / 2) : 0;

    ARRAY_FOREACH(program, fleet->programs, n_programs) {
        for (size_t i = 0; i < program->n_workers; i++) {
            Place *place = &fleet->places[fleet->n_places++];
            *place = (Place){ .program = program,
                              .leaks = i < program->n_leaking,
                              .deploy = fleet->release + dice_between(dice, 0, 300) };
            place_start(fleet, place, program->staggered ? born * dice_roll(dice) : born);
        }
    }
}

FleetScore auto_fleet_score(uint64_t seed, Shape shape, Habit habit, Flaw flaw)
{
    _cleanup_free_ Fleet *fleet = calloc(1, sizeof(Fleet));
    if (!fleet)
        abort();
    fleet->dice.state = ((seed * N_SHAPES + shape) * N_HABITS + habit) * N_FLAWS + flaw;
    fleet->shape = shape;
    fleet->policy = policy_defaults;
    fleet->policy.workers.high = SIZE_AUTO;
    fleet->policy.workers.sustain_usec = 0; /* the default is far less than a step */
    fleet->policy.recycle.method = shape == SHAPE_POOL ? RECYCLE_SIGNAL : RECYCLE_RESTART;
    /* A recycle takes several steps here, so one at a time would be a queue that no real pool has. */
    fleet->policy.recycle.concurrency = (Amount){ PERCENT(100), .is_share = true };
    governor_init(&fleet->governor, &fleet->policy);
    fleet->governor.sample = (Sample){ .budget = UNLIMITED, .poll_usec = SECONDS(STEP_SECONDS) };

    programs_generate(fleet, habit, flaw);
    places_generate(fleet);
    for (unsigned step = 0; step < RUN_SECONDS / STEP_SECONDS; step++) {
        fleet->now = step * STEP_SECONDS;
        fleet_step(fleet);
    }
    governor_done(&fleet->governor);
    return fleet->score;
}
