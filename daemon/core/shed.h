/*
 * Shedding: which service to stop while the host is short of memory, and when to start it again.
 * The caller keeps the list of services, fills in what it measures, and carries out the choices.
 */
#pragma once

#include "base/quantity.h"

typedef struct ShedService ShedService;

struct ShedService {
    ShedService *next, *prev;

    /* Set by the caller. The sizes keep their values from before the stop. */
    int priority;
    uint64_t settle_usec;
    uint64_t weight;
    uint64_t yield;        /* the RAM that its end would free */
    uint64_t fresh_weight; /* what it weighed once it had started */
    bool may_change;       /* it may be stopped now, or started */

    bool stopped, start_failed;
    uint64_t changed_usec; /* when it was last stopped or started, or 0 */
    uint64_t room_usec;    /* since when there is room for it, or 0 */
    unsigned n_relapses;   /* starts in a row that were soon followed by a stop */
};

typedef struct ShedHost {
    uint64_t now_usec;
    uint64_t available, reserve;
} ShedHost;

/* The next service to stop among those whose priority is below `priority`, or NULL if that would not help. */
ShedService *shed_choose_stop(ShedService *services, const ShedHost *host, int priority);
/* The next to start again, or NULL. Call it several times a second while any is stopped. */
ShedService *shed_choose_start(ShedService *services, const ShedHost *host);

void shed_note_stopped(ShedService *service, uint64_t now_usec);
void shed_note_started(ShedService *services, ShedService *service, uint64_t now_usec);
/* It stays stopped, and the next try waits longer. */
void shed_note_start_failed(ShedService *service, uint64_t now_usec);

/* A stopped service is started once the host has had this much available for this long. */
uint64_t shed_room_needed(const ShedService *service, const ShedHost *host);
uint64_t shed_wait_usec(const ShedService *service);
