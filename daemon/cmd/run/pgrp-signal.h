/*
 * Tells a signal that was sent to memgov from one that was sent to its whole process group, as terminals
 * and CI runners do. The command has the latter already, and to many a second interrupt means "abort now".
 * The witness is an idle process in that group with all signals blocked: what it got stays pending.
 */
#pragma once

#include "linux/child.h"

typedef struct Witness {
    Children *children;
    pid_t pid;
    int fd;
} Witness;

int witness_start(Witness *witness, Children *children);
void witness_stop(Witness *witness);

/* Whether the group got this signal since the last time of asking. */
bool witness_saw(Witness *witness, int signal);
