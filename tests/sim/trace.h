/* Synthetic weights. docs/dev/leak-detection.md lists the ranges. Times are in seconds and sizes in bytes. */
#pragma once

#include "sim/dice.h"

#define TRACE_WORKERS_MAX 8

/* What a sound program does. All warm up, and all are noisy. */
typedef enum Habit {
    HABIT_FLAT,
    HABIT_LONG_WARM_UP,
    HABIT_SAWTOOTH,
    HABIT_DAILY,
    HABIT_BURSTS,
    N_HABITS,
} Habit;

/* What comes on top of that. */
typedef enum Flaw {
    FLAW_NONE,
    FLAW_RAMP,
    FLAW_STAIRCASE,
    N_FLAWS,
} Flaw;

/* One program, with the figures that its workers share. Sizes other than `base` are multiples of it. */
typedef struct Program {
    Habit habit;
    Flaw flaw;
    size_t n_workers, n_leaking;
    bool staggered; /* its workers start at different times */
    double base, noise, drift;
    double warm_size, warm_seconds;
    bool warms_straight;
    double habit_size, habit_seconds;
    bool office_hours, keeps_peak;
    double first_hour; /* of the week */
    double leak_rate, leak_onset, stair_seconds;
    double high; /* workers.high in bytes, or 0 */
} Program;

typedef struct Trace {
    const Program *program;
    Dice dice;
    bool leaks;
    double born, last;
    double base, habit_size, leak_rate;
    double wander, garbage, garbage_most, load, burst, burst_until;
    double leaked, next_stair;
} Trace;

Program program_generate(Dice *dice, Habit habit, Flaw flaw, bool has_siblings);
/* The load at this time, which is about 0 at night and about 1 at the peak of a working day. */
double program_load(const Program *program, double now);

Trace trace_generate(Dice *dice, const Program *program, size_t index);
double trace_weight(Trace *trace, double now, double load);
/* The most that it would weigh without its leak, bursts and noise. */
double trace_sound_weight(const Trace *trace);
