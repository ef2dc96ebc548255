/* memgov job: waits for room, and runs a command as one worker of the `memgov run` above it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "cmd/options.h"
#include "cmd/run/jobs/job-socket.h"
#include "cmd/run/jobs/peaks-file.h"
#include "cmd/verbs.h"
#include "linux/child.h"
#include "linux/file.h"
#include "linux/log.h"

static const Usage usage = {
    "job [OPTION...] -- COMMAND [ARGUMENT...]",
    "Under 'memgov run': waits until there is room for COMMAND, then runs it as one worker.\n"
    "Its peak is remembered, so that the next run knows when it fits.",
    "Exits with the status of COMMAND, 128+N after signal N, 125 for its own failure, and\n"
    "126 or 127 when COMMAND cannot start. Outside 'memgov run' it warns and runs COMMAND.\n\n"
    "  find . -name '*.tif' | memgov run --policy batch --budget 2G -- \\\n"
    "      xargs -P 32 -I{} memgov job --retry -- convert {} {}.png",
    .operands = OPERANDS_COMMAND,
    .nested = true,
};

static const char *job_size_parse(const char *value, void *field)
{
    uint64_t *size = field;
    return size_parse(value, size) < 0 || *size == 0 ? "a size such as 500M" : NULL;
}

static int command_exec(char *const *command)
{
    execvp(command[0], command);
    return log_errno(-errno, "cannot run '%s'", command[0]) == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns the type of the next message. If `memgov run` has exited, it fails and the job runs ungoverned. */
static int reply_receive(int fd)
{
    JobMessage message;
    int r = job_socket_receive(fd, &message);

    /* If the peer closed with our message unread, one ECONNRESET comes before its last message. */
    if (r == -ECONNRESET)
        r = job_socket_receive(fd, &message);
    return r < 0 ? r : (int)message.word;
}

static int message_exchange(int fd, JobMessage message)
{
    job_socket_send(fd, message);
    return reply_receive(fd);
}

/* Delays exec until the parent closes the pipe, so that all memory is charged to the new worker. */
static _Noreturn void child_run(char *const *command, const int start_pipe[2], pid_t parent,
                                const sigset_t *mask)
{
    char nothing;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(start_pipe[1]);
    if (read(start_pipe[0], &nothing, 1) < 0 || getppid() != parent)
        _exit(EXIT_OWN_FAILURE);

    sigprocmask(SIG_SETMASK, mask, NULL);
    _exit(command_exec(command));
}

/*
 * Waits for the child and forwards signals, but never twice: a second SIGINT makes Terraform quit without
 * saving its state. So the caller leaves the child's process group, and terminal signals are not forwarded.
 */
static int child_wait(pid_t pid, const sigset_t *signals, bool *ret_signalled)
{
    for (;;) {
        int status;
        pid_t ended = waitpid(pid, &status, WNOHANG);
        if (ended != 0)
            return ended < 0 ? W_EXITCODE(EXIT_OWN_FAILURE, 0) : status;

        siginfo_t info;
        if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
            continue;
        *ret_signalled = true;
        if (info.si_code != SI_KERNEL)
            kill(pid, info.si_signo);
    }
}

/* Returns a wait status, or a negative errno. */
static int job_run_once(int fd, char *const *command, bool *ret_signalled)
{
    static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD };
    sigset_t signals, mask;
    sigemptyset(&signals);
    ARRAY_FOREACH(number, forwarded, ELEMENTSOF(forwarded))
        sigaddset(&signals, *number);

    int start_pipe[2];
    if (pipe2(start_pipe, O_CLOEXEC) < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &signals, &mask);

    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        child_run(command, start_pipe, parent, &mask);
    int r = pid < 0 ? -errno : 0;
    if (pid > 0)
        message_exchange(fd, (JobMessage){ .word = JOB_STARTED });
    close(start_pipe[0]);
    close(start_pipe[1]);

    if (pid > 0) {
        pid_t group = getpgrp();
        setpgid(0, 0);
        r = child_wait(pid, &signals, ret_signalled);
        setpgid(0, group);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return r;
}

static int job_run(int fd, char *const *command)
{
    for (;;) {
        bool signalled = false;
        int status = job_run_once(fd, command, &signalled);
        if (status < 0) {
            log_errno(status, "cannot start '%s'", command[0]);
            return EXIT_OWN_FAILURE;
        }

        /* A shell leaves its loop on Ctrl-C only if the command was killed by SIGINT. */
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
            die_of(SIGINT);
        status = exit_status_of(status);
        if (signalled ||
            message_exchange(fd, (JobMessage){ .word = JOB_ENDED, .value = status }) != JOB_AGAIN ||
            reply_receive(fd) == JOB_DONE)
            return status;
    }
}

int verb_job(int argc, char **argv)
{
    JobMessage ask = { .word = JOB_ASK };
    const char *key = NULL;
    bool retry = false;
    const Option table[] = {
        { "retry", 0, NULL,
          "It may be frozen or killed to make room, and is then run again from the start. "
          "Standard input is not rewound, and output is not taken back",
          .flag = &retry },
        { "size", 0, "SIZE", "The most memory that it will take, in place of an estimate",
          .parse = job_size_parse, .field = &ask.size },
        { "key", 0, "TEXT", "Remember its peak under TEXT, not under its directory and command line",
          .string = &key },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    char *const *command = argv + optind;
    const char *name = getenv(JOB_SOCKET_VARIABLE);
    if (!name)
        log_error("job: not under 'memgov run', so '%s' starts without waiting for room", command[0]);
    if (!name || !*name)
        return command_exec(command);

    _cleanup_close_ int fd = job_socket_connect(name);
    ask.retry = retry;
    ask.key = key ? hash_string(key) : peaks_key_here(command);
    string_copy(ask.name, sizeof(ask.name), basename(command[0]));
    int r = fd < 0 ? fd : message_exchange(fd, ask);

    setenv(JOB_SOCKET_VARIABLE, "", true);
    if (r < 0) {
        log_errno(r, "job: '%s' starts without waiting for room, since 'memgov run' does not answer",
                  command[0]);
        return command_exec(command);
    }
    if (r != JOB_GO)
        return EXIT_OWN_FAILURE;

    signal(SIGCHLD, SIG_DFL);
    return job_run(fd, command);
}
