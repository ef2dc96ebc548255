#include "linux/init.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

#define BUSYBOX_SCRIPT "/etc/init.d/S30memgov"

typedef struct InitCommands {
    const char *start, *restart;
} InitCommands;

bool init_is_systemd(void)
{
    return sd_booted() > 0;
}

bool init_is_openrc(void)
{
    return access("/run/openrc/softlevel", F_OK) == 0;
}

static InitCommands init_commands(void)
{
    if (init_is_systemd())
        return (InitCommands){ "systemctl start memgov", "systemctl restart memgov" };
    if (init_is_openrc())
        return (InitCommands){ "rc-service memgov start", "rc-service memgov restart" };
    if (access(BUSYBOX_SCRIPT, F_OK) == 0)
        return (InitCommands){ BUSYBOX_SCRIPT " start", BUSYBOX_SCRIPT " restart" };
    return (InitCommands){ "memgov daemon", "stop 'memgov daemon', and start it again" };
}

const char *init_start_command(void)
{
    return init_commands().start;
}

const char *init_restart_command(void)
{
    return init_commands().restart;
}
