/* Reports forks, execs and exits through the kernel's netlink process connector. Events can be lost. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef enum ProcessChange {
    PROCESS_FORKED,
    PROCESS_RENAMED, /* by exec or prctl(PR_SET_NAME) */
    PROCESS_EXITED,
    PROCESS_EVENTS_LOST,
} ProcessChange;

typedef struct ProcEvent {
    ProcessChange change;
    pid_t pid;
    pid_t parent; /* of a fork */
    int status;   /* of an exit, as wait() gives it */
} ProcEvent;

typedef struct ProcEvents {
    sd_event_source *source; /* NULL if process events are not available */
    void (*handler)(const ProcEvent *proc_event, void *userdata);
    void *userdata;
    uint64_t n_received;
} ProcEvents;

/* Set the handler first. This fails in a container, and without root before Linux 6.6. */
int proc_events_open(ProcEvents *proc_events, sd_event *event);
void proc_events_close(ProcEvents *proc_events);

/* Calls the handler for the events that are queued. */
void proc_events_drain(ProcEvents *proc_events);
