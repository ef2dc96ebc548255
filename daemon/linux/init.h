/* Which init runs this host, and so which commands to advise. */
#pragma once

#include "base/macro.h"

bool init_is_systemd(void);
bool init_is_openrc(void);

/* The shell commands that start and restart the daemon here. */
const char *init_start_command(void);
const char *init_restart_command(void);

/* The command that reloads it, between two string literals. */
#define WITH_RELOAD(before, after) \
    (init_is_systemd() ? before "systemctl reload memgov" after : before "memgov reload" after)
#define THEN_RELOAD(fix) WITH_RELOAD(fix ", then: ", "")
