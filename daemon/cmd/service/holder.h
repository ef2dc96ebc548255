/* While the host is short of memory, names the program outside all workloads that holds the most. */
#pragma once

#include "engine/workload.h"

/* Set `engine`, and zero the rest. */
typedef struct HolderSearch {
    Engine *engine;
    uint64_t shortfall;
    uint64_t due_usec, wait_usec; /* of the next search; NEVER while one runs */
    uint64_t logged_bytes, logged_usec;
} HolderSearch;

/* Call this while the host is short. It searches on a thread, less often as the shortage lasts. */
void holder_search_step(HolderSearch *search, uint64_t shortfall);
void holder_search_stop(HolderSearch *search);
