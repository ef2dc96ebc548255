/* The command of `run`: starting it, passing signals on, and waiting for it. */
#pragma once

#include "cmd/run/pgrp-signal.h"
#include "sources/tree/tree.h"

typedef enum Backend {
    BACKEND_AUTO,
    BACKEND_CGROUP,
    BACKEND_PROC,
} Backend;

typedef struct Launch {
    Workload *workload;
    Tree *tree;
    char *const *argv;
    char **environment; /* NAME=VALUE, set for the command alone; features may add to it */

    PgrpSignal pgrp_signal;
    pid_t pid;
    int gate_fd; /* the command waits on this, until it is in its place */
    int status;
} Launch;

/* Starts the guardian, and makes the workload. Takes the policy, even on failure. */
int launch_init(Launch *launch, Engine *engine, Policy *policy, char *const *argv);
void launch_done(Launch *launch);

/* Runs the command to its end, and returns the status to exit with. It logs its own errors. */
int launch_run(Launch *launch, Backend backend);
