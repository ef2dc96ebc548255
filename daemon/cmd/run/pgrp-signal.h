/*
 * Detects whether a signal was sent to memgov alone or to its whole process group, as terminals and CI
 * runners do. A group's signal must not be forwarded: many commands abort at a second interrupt. An idle
 * child in the group blocks all signals, so any signal that the group receives stays pending there.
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

/* Whether the process group has received this signal since the last call for it. */
bool pgrp_signal_received(PgrpSignal *pgrp_signal, int signal);
