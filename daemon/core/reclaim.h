/* Pages out idle workers to swap before the budget is full. */
#pragma once

#include "core/types.h"

typedef struct ReclaimWorker {
    /* Set from outside. */
    bool able; /* there is a way to page this worker out */

    uint64_t seen_usec;   /* when its CPU time was last read; 0 while idleness is not tracked */
    uint64_t cpu_usec;    /* its CPU time at seen_usec */
    uint64_t charged;     /* its charge at seen_usec */
    uint64_t active_usec; /* when it was last seen at work */
    bool has_idled;       /* it has been idle once, so it has finished starting */

    uint64_t pending; /* bytes being paged out, until a sample shows the outcome */
    uint64_t resident_before;
    uint64_t finished_usec;

    uint64_t paged_usec;      /* when it was paged out, if it has not woken since */
    uint64_t rest_until_usec; /* it is not paged out again before then */
    unsigned n_doublings;     /* how many times reclaim.idle_usec is doubled for this worker */
} ReclaimWorker;

typedef enum SwapState {
    SWAP_STATE_UNKNOWN,
    SWAP_STATE_AVAILABLE,
    SWAP_STATE_EXHAUSTED, /* full, or there is none */
} SwapState;

typedef struct Reclaim {
    SwapState swap;
    bool is_remedy;            /* memory is short, and there are workers and swap for paging out */
    uint64_t refaults;         /* Sample.refaults at the last step */
    uint64_t files_until_usec; /* until then, room is kept for the workload's files */
} Reclaim;

void reclaim_step(Governor *governor);

/* Reports the end of an ACTION_RECLAIM. Unless it was cancelled, the next sample shows if it worked. */
void reclaim_finished(Worker *worker, uint64_t now_usec, bool cancelled);
