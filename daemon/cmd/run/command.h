/* Forks the command of `run`. It calls exec only once it is released, when it is in its cgroup. */
#pragma once

#include "cmd/run/listen.h"
#include "engine/workload.h"

typedef struct Command {
    Workload *workload;
    char *const *argv;
    char **const *environment; /* points to the list of NAME=VALUE that is set for the command alone */
    const Sockets *sockets;
    int gate_fd; /* the pipe that the last fork waits on, or -1 */
} Command;

/* Returns the PID. `notify_socket` replaces NOTIFY_SOCKET, unless it is NULL. */
pid_t command_fork(Command *command, const char *notify_socket, ChildHandler on_exit, void *userdata);
void command_release(Command *command);
/* Makes a fork that still waits exit. */
void command_abandon(Command *command);
