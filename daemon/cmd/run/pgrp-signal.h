/*
 * Tells a signal that was sent to memgov from one that was sent to its whole process group, as terminals
 * and CI runners do. The command has the latter already, and to many a second interrupt means "abort now".
 * The witness is an idle process in that group with all signals blocked: what it got stays pending.
 */
#pragma once

#include "linux/child.h"

typedef struct PgrpSignal {
    Children *children;
    pid_t pid;
    int fd;
} PgrpSignal;

int pgrp_signal_start(PgrpSignal *pgrp_signal, Children *children);
void pgrp_signal_stop(PgrpSignal *pgrp_signal);

/* Whether the group got this signal since the last time of asking. */
bool pgrp_signal_received(PgrpSignal *pgrp_signal, int signal);
