/* Forks, execs and exits as they happen, from the kernel's process connector. It may drop any of them. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef enum ProcessChange {
    PROCESS_FORKED,
    PROCESS_RENAMED, /* by exec, or by itself */
    PROCESS_EXITED,
    PROCESS_NEWS_LOST,
} ProcessChange;

typedef struct ProcessNews {
    ProcessChange change;
    pid_t pid;
    pid_t parent; /* of a fork */
    bool killed;  /* of an exit: by SIGKILL */
} ProcessNews;

typedef struct Forks {
    sd_event_source *source; /* NULL where the kernel offers no such news */
    void (*handler)(const ProcessNews *news, void *userdata);
    void *userdata;
} Forks;

/* Set the handler first. This fails in a container, and without root before Linux 6.6. */
int forks_open(Forks *forks, sd_event *event);
void forks_close(Forks *forks);

/* Hands over the news that is waiting. */
void forks_drain(Forks *forks);
