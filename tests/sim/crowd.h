/*
 * A random workload around the real core: any policy, with workers, hooks and an operator that act at
 * random. Unlike a Farm it has no outcome to get right, so time jumps from one step to the next.
 */
#pragma once

#include "core/governor.h"
#include "sim/dice.h"

#define CROWD_MAX 24
#define CROWD_REQUESTS 6

typedef struct SimWorker {
    Worker worker;
    bool present;
    uint64_t size, rate; /* it grows to that size, by this much a second */
    uint64_t swapped;
    bool works;
    uint64_t grew_usec;
    bool signalled;     /* it was told to exit, and that did not fail */
    uint64_t exit_usec; /* when it ends */
} SimWorker;

typedef struct Crowd {
    Dice dice;
    Policy policy;
    Governor governor;
    SimWorker workers[CROWD_MAX];        /* the first is the leader */
    JobRequest requests[CROWD_REQUESTS]; /* unused while the PID is 0 */
    unsigned size;                       /* the number of workers that the leader keeps */
    bool uses_requests, has_swap;
    bool forks_on_demand; /* once it has its workers, the leader forks only now and then */
    bool is_sound;        /* no worker leaks, and all of them fit many times over */
    uint64_t pace_usec;   /* the mean time between two steps that the core did not ask for */
    pid_t last_pid;
} Crowd;

void crowd_init(Crowd *crowd, uint64_t seed);
void crowd_done(Crowd *crowd);

/* Lets time pass, but not beyond the step that the core asked for, and fills in the samples. */
void crowd_advance(Crowd *crowd);

/* Does what the step decided, or fails to. */
void crowd_obey(Crowd *crowd);
