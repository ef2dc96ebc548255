/* The command of `run`: starting it, passing signals on, and waiting for it. */
#pragma once

#include "cmd/run/pgrp-signal.h"
#include "cmd/run/restart/restart.h"

typedef enum BackendChoice {
    BACKEND_AUTO,
    BACKEND_CGROUP,
    BACKEND_PROC,
} BackendChoice;

typedef struct Launch {
    Workload *workload;
    Tree tree;
    char *const *argv;
    char **environment; /* NAME=VALUE, set for the command alone; others may add to it */

    PgrpSignal pgrp_signal;
    Command command;
    Restarter *restarter; /* with recycle.method = restart; or NULL */
    pid_t pid;            /* of the first start */
    bool is_reaped;       /* where there is no other */
    sigset_t received;    /* by memgov */

    /* Once the command has ended. */
    int wait_status;
    uint64_t rss_max; /* of the largest process, by the kernel's count */
} Launch;

/* Starts the guardian, and makes the workload. Takes the policy, even on failure. */
int launch_init(Launch *launch, Engine *engine, Policy *policy, const Source *source, char *const *argv,
                const Sockets *sockets);
void launch_done(Launch *launch);

/* These log their own errors. */

/* Forks the command and puts it in its cgroup. It does not call exec before launch_wait(). */
int launch_start(Launch *launch, BackendChoice choice);
/* Lets the command run, and governs it to its end. Returns its exit status. */
int launch_wait(Launch *launch);
/* The signal from the keyboard of which the command died, if memgov had it too; else 0. */
int launch_interrupt(const Launch *launch);
