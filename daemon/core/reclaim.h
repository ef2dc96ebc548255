/* Paging out idle workers ahead of need. */
#pragma once

#include "core/types.h"

typedef struct ReclaimWorker {
    /* Set from outside. */
    bool able; /* there is a way to page this worker out */

    uint64_t seen_usec;   /* when its CPU time was last read; 0 while nobody looks */
    uint64_t cpu_usec;    /* the reading */
    uint64_t charged;     /* at that time */
    uint64_t active_usec; /* when it was last seen at work */
    bool has_idled;       /* so its start is over */

    uint64_t pending; /* bytes being paged out, until a sample shows the outcome */
    uint64_t resident_before;
    uint64_t finished_usec;

    uint64_t paged_usec; /* when it was paged out, if it has not woken since */
    uint64_t rest_until_usec;
    unsigned patience; /* each step doubles the time for which it must be idle */
} ReclaimWorker;

typedef enum SwapState {
    SWAP_STATE_UNKNOWN,
    SWAP_STATE_AVAILABLE,
    SWAP_STATE_EXHAUSTED, /* full, or there is none */
} SwapState;

typedef struct Reclaim {
    SwapState swap;
    bool is_remedy;            /* memory is short, and there are workers and swap for paging out */
    uint64_t refaults;         /* at the last step */
    uint64_t files_until_usec; /* until then, room is kept for the workload's files */
} Reclaim;

void reclaim_step(Governor *governor);

/* An ACTION_RECLAIM has ended. Unless it was cancelled, the worker's next sample tells whether it worked. */
void reclaim_finished(Worker *worker, uint64_t now_usec, bool cancelled);
