/*
 * `host.reserve`: when the host has less memory available than this, workloads are asked to free the rest.
 * The lowest priority is asked first, and the next only if that did not free enough in time. Idle memory
 * is paged out in all workloads before any is asked to throttle or recycle. Services that may be stopped
 * are stopped before any workload of a higher priority is asked.
 */
#pragma once

#include "cmd/service/holder.h"
#include "cmd/service/shed/shedder.h"

/* A zeroed Reserve is off. */
typedef struct Reserve {
    Engine *engine;
    Shedder *shedder;
    sd_event_source *timer;
    uint64_t bytes;
    uint64_t relief_deadline_usec; /* when the next workload is asked; 0 while the host is not short */

    HolderSearch holder;

    /* What was logged last. */
    uint64_t asked, asked_usec; /* `asked` is a hash of the workload's name */
    uint64_t logged_usec;
} Reserve;

/* Starts, changes or, with an amount of 0, ends the watch. */
int reserve_set(Reserve *reserve, Engine *engine, Shedder *shedder, Amount amount);
void reserve_done(Reserve *reserve);
