/* `memgov run`, once its options are parsed. */
#pragma once

#include "cmd/run/launch.h"

typedef struct RunOptions {
    const char *policy, *events, *record, *socket;
    char **settings, **listen;
    BackendChoice backend;
    Verbosity verbosity;
    bool strict, name_files;
    char **command;
} RunOptions;

/* Runs the command to its end. Returns the status to exit with, and logs its own errors. */
int run_command(const RunOptions *options);
