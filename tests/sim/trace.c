#include "sim/trace.h"

#define MINUTE 60.0
#define HOUR 3600.0
#define DAY 86400.0
#define MEBIBYTE 1048576.0

/* How much workers of one program differ. */
#define BASE_SPREAD 0.15
#define HABIT_SPREAD 0.3

static void habit_generate(Dice *dice, Program *program)
{
    program->warm_size = dice_between(dice, 0.1, 1);
    program->warm_seconds = dice_scale(dice, 5, 2 * MINUTE);
    program->warms_straight = dice_chance(dice, 0.3);

    switch (program->habit) {
    case HABIT_LONG_WARM_UP:
        program->warm_size = dice_scale(dice, 0.3, 3);
        program->warm_seconds = dice_scale(dice, 2 * MINUTE, HOUR);
        break;
    case HABIT_SAWTOOTH:
        program->habit_size = dice_between(dice, 0.2, 1.5);
        program->habit_seconds = dice_scale(dice, 5, 30 * MINUTE);
        break;
    case HABIT_DAILY:
        program->habit_size = dice_between(dice, 0.1, 1.5);
        program->office_hours = dice_chance(dice, 0.5);
        program->keeps_peak = dice_chance(dice, 0.25);
        break;
    case HABIT_BURSTS:
        program->habit_size = dice_between(dice, 0.2, 2);
        program->habit_seconds = dice_scale(dice, 10, 20 * MINUTE);
        break;
    default:
        break;
    }
}

Program program_generate(Dice *dice, Habit habit, Flaw flaw, bool has_siblings)
{
    Program program = { .habit = habit, .flaw = flaw, .n_workers = 1 };
    program.base = dice_scale(dice, 20, 1000) * MEBIBYTE;
    program.noise = dice_scale(dice, 0.001, 0.05);
    program.drift = dice_scale(dice, 0.001, 0.05);
    program.first_hour = dice_between(dice, 0, 7 * 24);
    habit_generate(dice, &program);

    if (has_siblings) {
        program.n_workers = (size_t)dice_between(dice, 3, TRACE_WORKERS_MAX + 1);
        program.staggered = dice_chance(dice, 0.5);
    }
    if (flaw != FLAW_NONE) {
        program.n_leaking = dice_chance(dice, 0.5) ? program.n_workers : 1;
        program.leak_rate = 1 / dice_scale(dice, 5 * MINUTE, 4 * DAY);
        program.leak_onset = dice_chance(dice, 0.5) ? 0 : dice_scale(dice, 10 * MINUTE, 2 * DAY);
        program.stair_seconds = dice_scale(dice, 0.01, 0.3) / program.leak_rate;
    }
    if (dice_chance(dice, 0.5))
        program.high = program.base * (1 + BASE_SPREAD) * dice_between(dice, 1.2, 3) *
                       (1 + program.warm_size + program.habit_size * (1 + HABIT_SPREAD));
    return program;
}

double program_load(const Program *program, double now)
{
    if (program->habit != HABIT_DAILY)
        return 0;

    double hours = program->first_hour + now / HOUR, hour = fmod(hours, 24);
    uint64_t day = (uint64_t)(hours / 24);
    Dice dice = { day + (uint64_t)program->base };
    double peak = dice_between(&dice, 0.8, 1.2) * (day % 7 >= 5 ? 0.4 : 1);

    if (program->office_hours)
        return peak * CLAMP(MIN((hour - 7) / 2, (21 - hour) / 4), 0, 1);
    return peak * (1 - cos(2 * M_PI * hour / 24)) / 2;
}

Trace trace_generate(Dice *dice, const Program *program, size_t index)
{
    Trace trace = { .program = program, .leaks = index < program->n_leaking };
    trace.dice.state = (uint64_t)(dice_roll(dice) * 0x1p53);
    trace.born = trace.last = program->staggered ? dice_scale(dice, MINUTE, 12 * HOUR) : 0;
    trace.base = program->base * dice_between(dice, 1 - BASE_SPREAD, 1 + BASE_SPREAD);
    trace.habit_size = program->habit_size * dice_between(dice, 1 - HABIT_SPREAD, 1 + HABIT_SPREAD);
    trace.leak_rate = program->leak_rate * dice_between(dice, 1 - HABIT_SPREAD, 1 + HABIT_SPREAD);
    trace.garbage_most = 1;
    trace.next_stair = trace.born + program->leak_onset + dice_wait(dice, program->stair_seconds);
    return trace;
}

/* A cache fills at an even pace until it is full, or ever more slowly, to 95% in the same time. */
static double warmth(const Program *program, double age)
{
    double progress = age / program->warm_seconds;
    if (program->warms_straight || progress > 5)
        return MIN(progress, 1);
    return 1 - exp(-3 * progress);
}

static double habit_advance(Trace *trace, double now, double load)
{
    const Program *program = trace->program;
    switch (program->habit) {
    case HABIT_SAWTOOTH:
        trace->garbage += (now - trace->last) / program->habit_seconds;
        while (trace->garbage > trace->garbage_most) {
            trace->garbage -= trace->garbage_most * dice_between(&trace->dice, 0.85, 1);
            trace->garbage_most = dice_between(&trace->dice, 0.7, 1);
        }
        return trace->garbage;
    case HABIT_DAILY:
        trace->load = program->keeps_peak ? MAX(trace->load, load) : load;
        return trace->load;
    case HABIT_BURSTS:
        if (now >= trace->burst_until) {
            trace->burst = dice_chance(&trace->dice, 0.15) ? dice_roll(&trace->dice) : 0;
            trace->burst_until = now + dice_wait(&trace->dice, program->habit_seconds);
        }
        return trace->burst;
    default:
        return 0;
    }
}

static void leak_advance(Trace *trace, double now)
{
    const Program *program = trace->program;
    if (program->flaw == FLAW_RAMP) {
        trace->leaked = MAX(now - trace->born - program->leak_onset, 0) * trace->leak_rate;
        return;
    }
    while (now >= trace->next_stair) {
        trace->leaked += trace->leak_rate * program->stair_seconds;
        trace->next_stair += dice_wait(&trace->dice, program->stair_seconds);
    }
}

double trace_weight(Trace *trace, double now, double load)
{
    const Program *program = trace->program;
    double habit = trace->habit_size * habit_advance(trace, now, load);
    if (trace->leaks)
        leak_advance(trace, now);

    /* A random walk with a variance of 1, which forgets where it was within about an hour. */
    double hours = (now - trace->last) / HOUR;
    trace->wander += dice_between(&trace->dice, -1, 1) * sqrt(6 * hours) - trace->wander * hours;
    trace->last = now;

    double noise = program->noise * dice_between(&trace->dice, -1, 1) + program->drift * trace->wander;
    double warm = program->warm_size * warmth(program, now - trace->born);
    return trace->base * (1 + warm + habit + trace->leaked + noise);
}

double trace_sound_weight(const Trace *trace)
{
    return trace->base * (1 + trace->program->warm_size + trace->habit_size);
}
