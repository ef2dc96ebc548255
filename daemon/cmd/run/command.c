#include "cmd/run/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/log.h"

/* systemd's watchdog is meant for the service, whose messages memgov passes on. */
static void notify_socket_set(const char *name)
{
    const char *watched = getenv("WATCHDOG_PID");
    setenv("NOTIFY_SOCKET", name, true);
    if (watched && streq(watched, short_text("%d", getppid()).text))
        setenv("WATCHDOG_PID", short_text("%d", getpid()).text, true);
}

static _Noreturn void command_exec(const Command *command, const char *notify_socket, int gate_fd)
{
    char byte;
    if (read(gate_fd, &byte, 1) != 1)
        _exit(EXIT_OWN_FAILURE);

    STRV_FOREACH(variable, *command->environment)
        putenv(*variable);
    if (notify_socket)
        notify_socket_set(notify_socket);
    int r = sockets_pass(command->sockets);
    if (r < 0) {
        log_errno(r, "cannot pass the sockets to '%s'", command->argv[0]);
        _exit(EXIT_OWN_FAILURE);
    }

    const Governor *governor = &command->workload->governor;
    if (!governor->policy->workload.huge_pages && !governor_observes(governor))
        prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
    children_restore(&command->workload->engine->children);
    execvp(command->argv[0], command->argv);
    _exit(log_errno(-errno, "cannot run '%s'", command->argv[0]) == -ENOENT ? EXIT_NOT_FOUND
                                                                            : EXIT_CANNOT_RUN);
}

pid_t command_fork(Command *command, const char *notify_socket, ChildHandler on_exit, void *userdata)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int reader = fds[0], writer = fds[1];

    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        fd_close(writer);
        command_exec(command, notify_socket, reader);
    }

    int r = child_watch(&command->workload->engine->children, pid, on_exit, userdata);
    if (r < 0)
        return r;
    command->gate_fd = TAKE_FD(writer);
    return pid;
}

void command_release(Command *command)
{
    fd_write_all(command->gate_fd, "", 1);
    command->gate_fd = fd_close(command->gate_fd);
}

void command_abandon(Command *command)
{
    if (command->gate_fd > 0)
        command->gate_fd = fd_close(command->gate_fd);
}
