/*
 * A workload of chance around the real core: any policy, and workers, hooks and an operator that do as they
 * please. Unlike a Farm it has no outcome to get right, so it leaps from step to step.
 */
#pragma once

#include "core/governor.h"
#include "sim/dice.h"

#define CROWD_MAX 24
#define CROWD_TICKETS 6

typedef struct Stranger {
    Worker worker;
    bool present;
    uint64_t size, rate; /* it grows to that size, by this much a second */
    uint64_t swapped;
    bool works;
    bool logged;        /* to go, and that did not fail */
    uint64_t exit_usec; /* when it ends */
} Stranger;

typedef struct Crowd {
    Dice dice;
    Policy policy;
    Governor governor;
    Stranger strangers[CROWD_MAX];      /* the first is the leader */
    JobRequest requests[CROWD_TICKETS]; /* unused while the PID is 0 */
    unsigned size;                      /* that its master keeps it at */
    bool uses_requests, has_swap;
    uint64_t pace_usec; /* the mean time between two steps that the core did not ask for */
    pid_t last_pid;
} Crowd;

void crowd_init(Crowd *crowd, uint64_t seed);
void crowd_done(Crowd *crowd);

/* Lets time pass, but not beyond the step that the core asked for, and fills in the samples. */
void crowd_advance(Crowd *crowd);

/* Does what the step decided, or fails to. */
void crowd_obey(Crowd *crowd);
