#include "linux/lock-keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"

#define SOCKET_FD STDIN_FILENO
#define POLL_USEC MSEC(20)
#define SCOPE_WAIT_USEC SECONDS(5)
#define RELEASE_USEC SECONDS(5) /* from SIGTERM to SIGKILL: a client may hang if its service is down */
#define READY_RETRY_USEC SECONDS(1)
#define EXIT_MAX_USEC HOURS(1) /* for recycle.grace = infinity */

typedef struct Keeper {
    const Children *children;
    const LockKeeperSetup *setup;
    char **environment;
    pid_t command;
    int output, signals;
    bool granted, orphaned;
    LockUse use;
} Keeper;

/* Leaves it unreaped, so that its PID still stands for its process group. */
static bool child_has_exited(pid_t pid)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static void group_signal(pid_t pid, int number)
{
    if (kill(-pid, number) < 0)
        kill(pid, number);
}

/* Kills all that it started, and itself unless it has exited by the deadline. Returns its exit status. */
static int child_reap(pid_t pid, uint64_t deadline_usec)
{
    int wait_status = 0;
    while (!child_has_exited(pid) && now_usec() < deadline_usec)
        usleep(POLL_USEC);
    group_signal(pid, SIGKILL);
    waitpid(pid, &wait_status, 0);
    return exit_status_of(wait_status);
}

/* A shell dies of SIGTERM at once, while the client that it started still has to give the lock back. */
static _Noreturn void keeper_exit(const Keeper *keeper)
{
    uint64_t deadline_usec = now_usec() + RELEASE_USEC;
    int wait_status = 0, status = STATUS_KILLED;
    group_signal(keeper->command, SIGTERM);
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) >= 0;) {
        if (pid == keeper->command)
            status = exit_status_of(wait_status);
        if (pid == 0 && now_usec() >= deadline_usec) {
            kill(-keeper->command, SIGKILL);
            break;
        }
        if (pid == 0)
            usleep(POLL_USEC);
    }
    _exit(status);
}

static pid_t keeper_spawn(const Keeper *keeper, char *const *argv, int output)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, (long)SIGTERM);
        signal(SIGTERM, SIG_DFL);
        hook_exec(keeper->children, argv, keeper->environment, -1, output);
    }
    return pid;
}

/* All output is read, also after memgov's death, so that the command neither blocks nor gets SIGPIPE. */
static void output_read(Keeper *keeper)
{
    char bytes[4096];
    ssize_t n = read(keeper->output, bytes, sizeof(bytes));
    if (n <= 0) {
        keeper->output = fd_close(keeper->output);
    } else if (keeper->granted) {
        usleep(POLL_USEC); /* a command that prints without end must not take a whole CPU */
    } else if (memchr(bytes, '\n', (size_t)n)) {
        keeper->granted = true;
        send(SOCKET_FD, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

/* Handles what happens within the time, and exits if the command has. */
static void keeper_poll(Keeper *keeper, int timeout_msec)
{
    struct signalfd_siginfo info;
    struct pollfd fds[] = { { keeper->orphaned ? -1 : SOCKET_FD, POLLIN, 0 },
                            { keeper->output, POLLIN, 0 },
                            { keeper->signals, POLLIN, 0 } };
    poll(fds, ELEMENTSOF(fds), timeout_msec);

    if (fds[2].revents && read(keeper->signals, &info, sizeof(info)) > 0 && child_has_exited(keeper->command))
        keeper_exit(keeper);
    if (fds[1].revents)
        output_read(keeper);
    /* If memgov left our byte unread, ECONNRESET comes ahead of its last messages. */
    ssize_t n = fds[0].revents ? recv(SOCKET_FD, &keeper->use, sizeof(LockUse), 0) : 1;
    keeper->orphaned |= n == 0 || (n < 0 && errno != ECONNRESET);
}

static void keeper_sleep(Keeper *keeper, uint64_t until_usec)
{
    for (uint64_t now; (now = now_usec()) < until_usec;)
        keeper_poll(keeper, (int)((until_usec - now) / MSEC(1)) + 1);
}

/* Nobody watches the replacement any more, so it counts as ready by ready_command, or by the time. */
static void recycle_outlast(Keeper *keeper)
{
    const LockKeeperSetup *setup = keeper->setup;
    uint64_t end_usec = now_usec() + MIN(setup->exit_usec, EXIT_MAX_USEC);
    while (keeper->use.leaving > 0 && (kill(keeper->use.leaving, 0) == 0 || errno == EPERM) &&
           now_usec() < end_usec)
        keeper_sleep(keeper, now_usec() + MSEC(100));

    end_usec = now_usec() + setup->replace_usec;
    while (now_usec() < end_usec) {
        keeper_sleep(keeper, MIN(now_usec() + READY_RETRY_USEC, end_usec));
        pid_t pid = setup->ready_command ? keeper_spawn(keeper, setup->ready_command, STDERR_FILENO) : -1;
        if (pid > 0 && child_reap(pid, end_usec) == 0)
            return;
    }
}

static void scope_await(const char *first_cgroup)
{
    char cgroup[4096];
    for (uint64_t end_usec = now_usec() + SCOPE_WAIT_USEC; now_usec() < end_usec; usleep(POLL_USEC))
        if (file_read_small(AT_FDCWD, "/proc/self/cgroup", cgroup, sizeof(cgroup)) < 0 ||
            !streq(cgroup, first_cgroup))
            return;
}

static _Noreturn void keeper_main(Keeper *keeper, int socket, const char *first_cgroup)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
    helper_rename("mg-lock");
    fds_keep((int[]){ socket, STDERR_FILENO, STDERR_FILENO }, 3);
    if (keeper->setup->awaits_scope)
        scope_await(first_cgroup);

    int ends[2];
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    keeper->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (keeper->signals < 0 || pipe2(ends, O_CLOEXEC) < 0)
        _exit(EXIT_OWN_FAILURE);
    keeper->command = keeper_spawn(keeper, keeper->setup->command, ends[1]);
    if (keeper->command < 0)
        _exit(EXIT_OWN_FAILURE);
    keeper->output = ends[0];
    close(ends[1]);

    while (!keeper->orphaned)
        keeper_poll(keeper, -1);
    if (keeper->use.is_down)
        recycle_outlast(keeper);
    keeper_exit(keeper);
}

pid_t lock_keeper_start(const Children *children, const LockKeeperSetup *setup, int *ret_socket)
{
    _cleanup_free_ char **environment = hook_environment(setup->variables);
    int fds[2];
    if (!environment)
        return -ENOMEM;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
        return -errno;
    _cleanup_close_ int ours = fds[0], theirs = fds[1];

    char cgroup[4096] = "";
    if (setup->awaits_scope)
        file_read_small(AT_FDCWD, "/proc/self/cgroup", cgroup, sizeof(cgroup));

    pid_t pid = fork();
    if (pid == 0)
        keeper_main(&(Keeper){ .children = children, .setup = setup, .environment = environment }, theirs,
                    cgroup);
    if (pid < 0)
        return -errno;
    *ret_socket = TAKE_FD(ours);
    return pid;
}
