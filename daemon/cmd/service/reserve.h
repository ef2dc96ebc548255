/*
 * `host.reserve`: when the host has less available, workloads are asked to make up the rest.
 * The one with the lowest priority is asked first, and the next only when those before it bring no relief.
 */
#pragma once

#include "engine/workload.h"

/* A zeroed Reserve is off. */
typedef struct Reserve {
    Engine *engine;
    sd_event_source *timer;
    uint64_t bytes;
    uint64_t relief_deadline_usec; /* relief may yet come until then; 0 while the host is not short */

    /* What was logged last. */
    uint64_t asked, asked_usec; /* a hash of the name */
    uint64_t logged_usec;
} Reserve;

/* Starts, changes or, with an amount of 0, ends the watch. */
int reserve_set(Reserve *reserve, Engine *engine, Amount amount);
void reserve_done(Reserve *reserve);
