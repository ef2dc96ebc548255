/*
 * Runs notify.command for the events that need a person. One call runs at a time, and their rate is limited.
 * Events that wait are counted by kind, so a storm takes bounded memory, and every event is in some call's
 * sums.
 */
#pragma once

#include <systemd/sd-event.h>

#include "events/event.h"

#define NOTICES_MAX 32

typedef struct Engine Engine;
typedef struct Workload Workload;

/* The waiting events of one workload, action and reason, with the texts of the first. */
typedef struct Notice {
    Action action;
    Reason reason;
    int priority;
    uint64_t count;
    char *workload, *message, *json;
    char **variables;
} Notice;

typedef struct Notifier {
    const HostConfig *config; /* NULL outside the daemon */
    sd_event_source *timer;
    Notice notices[NOTICES_MAX]; /* oldest first */
    size_t n_notices;
    uint64_t n_unlisted;  /* waiting events that found no place among those */
    uint64_t n_sending;   /* events in the call that runs, or 0 */
    uint64_t n_missed;    /* events in the calls that have failed since the last good one */
    uint64_t rested_usec; /* from then on, a whole burst is allowed again */
    bool is_reporting;    /* its own failure, which must not cause another call */
} Notifier;

/* Keeps the pointer. Call it again when the settings have changed. */
int notifier_configure(Engine *engine, const HostConfig *config);
/* `workload` may be NULL. */
void notifier_note(Engine *engine, const Workload *workload, const Event *event);
void notifier_done(Engine *engine);
