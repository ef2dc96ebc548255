/* A simulated kernel, pool master and engine around the real core, in steps of one millisecond. */
#pragma once

#include "core/governor.h"

#define FARM_WORKERS_MAX 32

/* How a worker behaves. It rises quickly to its size, and then leaks. */
typedef struct Habit {
    uint64_t size, leak_per_second;
    uint64_t exit_usec;       /* from the signal to its exit; NEVER ignores the signal */
    uint64_t busy_until_usec; /* of its age */
    uint64_t
        start_usec; /* it rises to its size over this time instead, using a whole CPU, and serves only then */
    uint64_t leak_from_usec; /* of its age */
    uint64_t leak_max;       /* or 0 */
    unsigned slack_share;    /* of what it leaked, it gives this back when it is asked */
    bool exits_when_asked;
    bool stops_when_told; /* it leaks no more while it exits */
    bool in_tmpfs;        /* what it leaks stays behind */
    bool is_protected;
    bool is_immortal;
} Habit;

typedef struct Hand {
    Worker worker;
    Habit habit;
    bool alive;
    uint64_t weight, leaked;
    uint64_t signalled_usec, answer_usec, respawn_usec;
    uint64_t give_usec;    /* when it acts on a request for relief, or 0 */
    uint64_t stalled_usec; /* for how long it has been stuck at memory.high */
} Hand;

typedef struct Farm {
    Policy policy;
    Governor governor;
    Hand hands[FARM_WORKERS_MAX]; /* the first is the leader */
    size_t n_hands;

    uint64_t budget;
    Habit replacement;
    uint64_t respawn_usec; /* NEVER: the master replaces nobody */
    size_t min_workers;    /* if not 0, the master forks only when it has fewer */
    uint64_t host_room;    /* if not 0, the host is short by what the pool uses beyond this */
    uint64_t host_lack;    /* and by this much more */
    unsigned stall_share;  /* of the time */
    bool telling_fails, asking_fails;
    bool unenforced; /* the proc back end */

    uint64_t now_usec, tmpfs, used;
    pid_t last_pid;
    bool event_pending;

    /* What came of it. */
    unsigned counts[N_ACTIONS][N_REASONS];
    unsigned n_steps, n_crossings, n_oom_kills, n_busy_told, n_broken_rules;
    unsigned n_futile;      /* recycles in a shortage whose replacement starts out as heavy */
    uint64_t unserved_usec; /* since the first recycle, the time in which no worker served */
    size_t most_down;
    uint64_t peak, longest_stall_usec;
    pid_t first_victim;
    uint64_t first_victim_usec, first_kill_usec;
} Farm;

#define FARM(budget)                \
    _cleanup_(farm_done) Farm farm; \
    farm_init(&farm, budget)

/* A pool that recycles by signal. Workers get PIDs from 2 up, in the order of their adding. */
void farm_init(Farm *farm, uint64_t budget);
void farm_done(Farm *farm);
void farm_add(Farm *farm, size_t n, Habit habit);
void farm_run(Farm *farm, uint64_t usec);
size_t farm_serving(const Farm *farm);
unsigned farm_count(const Farm *farm, Action action);
