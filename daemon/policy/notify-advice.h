/* What `check` and `doctor` can tell of notify.command without running it. */
#pragma once

#include "core/policy.h"

/* KillMode=process lets a mail server finish its delivery in the background. */
#define OUTSIDE_SANDBOX "systemd-run --quiet --pipe --wait --collect -p KillMode=process -E MEMGOV_MESSAGE"

#define NOTIFY_FAILED_FIX                                                                      \
    "see its output in the daemon's log; if memgov.service's sandbox is in its way, start it " \
    "with: " OUTSIDE_SANDBOX

/* Returns why the command is likely to fail, and sets its fix; or returns NULL. */
const char *notify_command_doubt(const HostConfig *config, const char **ret_fix);
