/* Forks, execs and exits as they happen, from the kernel's process connector. It may drop any of them. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef enum ProcessChange {
    PROCESS_FORKED,
    PROCESS_RENAMED, /* by exec, or by itself */
    PROCESS_EXITED,
    PROCESS_EVENTS_LOST,
} ProcessChange;

typedef struct ProcEvent {
    ProcessChange change;
    pid_t pid;
    pid_t parent; /* of a fork */
    bool killed;  /* of an exit: by SIGKILL */
} ProcEvent;

typedef struct ProcEvents {
    sd_event_source *source; /* NULL where the kernel offers no such news */
    void (*handler)(const ProcEvent *proc_event, void *userdata);
    void *userdata;
} ProcEvents;

/* Set the handler first. This fails in a container, and without root before Linux 6.6. */
int proc_events_open(ProcEvents *proc_events, sd_event *event);
void proc_events_close(ProcEvents *proc_events);

/* Hands over the news that is waiting. */
void proc_events_drain(ProcEvents *proc_events);
