#include "linux/child.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "base/strv.h"
#include "linux/file.h"
#include "linux/timer.h"

struct Child {
    Child *next, *prev;
    pid_t pid;
    ChildHandler handler;
    void *userdata;
    sd_event_source *timeout;
};

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    prctl(PR_SET_DUMPABLE, 0L);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}

static void child_free(Children *children, Child *child)
{
    LIST_REMOVE(children->list, child);
    sd_event_source_disable_unref(child->timeout);
    free(child);
}

static Child *child_find(const Children *children, pid_t pid)
{
    LIST_FOREACH(child, children->list)
        if (child->pid == pid)
            return child;
    return NULL;
}

bool children_have(const Children *children, pid_t pid)
{
    return child_find(children, pid);
}

void child_end(Children *children, pid_t pid)
{
    Child *child = child_find(children, pid);
    if (child) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        child_free(children, child);
    }
}

static void child_report(Child *child, int status)
{
    ChildHandler handler = TAKE_PTR(child->handler);
    if (handler)
        handler(status, child->userdata);
}

/* sd-event's child sources need a PID, but as a subreaper `run` also inherits unknown orphans. */
static int on_sigchld(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info,
                      void *userdata)
{
    Children *children = userdata;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &children->wait_status, WNOHANG, &usage)) > 0;) {
        Child *child = child_find(children, pid);
        if (child) {
            children->rss_max = KIB(usage.ru_maxrss);
            child_report(child, exit_status_of(children->wait_status));
            child_free(children, child);
        }
    }
    return 0;
}

int children_init(Children *children, sd_event *event)
{
    *children = (Children){ 0 };
    getrlimit(RLIMIT_NOFILE, &children->files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ children->files.rlim_max, children->files.rlim_max });

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &children->mask);
    signal(SIGCHLD, SIG_DFL);
    return sd_event_add_signal(event, &children->source, SIGCHLD, on_sigchld, children);
}

/* Until the child is reaped its PID cannot be reused. Before its setsid() it has no group, so kill both. */
static void hook_kill(const Child *child)
{
    kill(child->pid, SIGKILL);
    kill(-child->pid, SIGKILL);
}

void children_done(Children *children)
{
    LIST_FOREACH(child, children->list) {
        if (child->timeout)
            hook_kill(child);
        child_free(children, child);
    }
    children->source = sd_event_source_disable_unref(children->source);
}

void own_huge_pages_disable(Children *children)
{
    children->gets_huge_pages_back =
        prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) == 0 && prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L) == 0;
}

void children_restore(const Children *children)
{
    if (children->gets_huge_pages_back)
        prctl(PR_SET_THP_DISABLE, 0L, 0L, 0L, 0L);
    setrlimit(RLIMIT_NOFILE, &children->files);
    sigprocmask(SIG_SETMASK, &children->mask, NULL);
}

void fds_keep(const int *fds, int n)
{
    for (int i = 0; i < n; i++)
        dup2(fds[i], i);
    if (syscall(SYS_close_range, n, ~0U, 0) == 0)
        return;

    /* close_range() needs Linux 5.9. Those that matter were opened early, and have low numbers. */
    for (int fd = n; fd < 1024; fd++)
        close(fd);
}

void helper_rename(const char *name)
{
    char arguments[4096];
    int length = file_read_small(AT_FDCWD, "/proc/self/cmdline", arguments, sizeof(arguments));
    if (length > 0) {
        memset(program_invocation_name, 0, (size_t)length);
        string_copy(program_invocation_name, (size_t)length, name);
    }
    prctl(PR_SET_NAME, name);
}

int child_watch(Children *children, pid_t pid, ChildHandler handler, void *userdata)
{
    Child *child = malloc(sizeof(Child));
    if (!child)
        return -ENOMEM;

    *child = (Child){ .pid = pid, .handler = handler, .userdata = userdata };
    LIST_PREPEND(children->list, child);
    return 0;
}

void children_disown(Children *children, const void *userdata)
{
    LIST_FOREACH(child, children->list)
        if (child->userdata == userdata)
            child->handler = NULL;
}

static int on_timeout(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Child *child = userdata;
    hook_kill(child);
    child_report(child, -ETIMEDOUT);
    return 0;
}

char **hook_environment(char *const *variables)
{
    static char *const withheld[] = { "NOTIFY_SOCKET=*", "WATCHDOG_*", "MEMGOV_PID=*", "MEMGOV_UNIT=*",
                                      NULL };
    char **merged = calloc(strv_length(variables) + strv_length(environ) + 1, sizeof(char *)), **end = merged;
    if (!merged)
        return NULL;

    STRV_FOREACH(inherited, environ) {
        bool overridden = false;
        STRV_FOREACH(variable, variables)
            overridden |= strncmp(*variable, *inherited, strcspn(*variable, "=") + 1) == 0;
        if (!overridden && !strv_match(withheld, *inherited))
            *end++ = *inherited;
    }
    STRV_FOREACH(variable, variables)
        *end++ = *variable;
    return merged;
}

/* A hook must not write to the governed command's stdout, nor inherit the daemon's OOM protection. */
static void hook_detach(const Children *children, int input, int output)
{
    setsid();
    dup2(input >= 0 ? input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    file_write_small(AT_FDCWD, "/proc/self/oom_score_adj", "0");
    children_restore(children);
}

static _Noreturn void exec_or_exit(char *const *argv, char *const *environment)
{
    execvpe(argv[0], argv, environment);
    _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

_Noreturn void hook_exec(const Children *children, char *const *argv, char *const *environment, int input,
                         int output)
{
    hook_detach(children, input, output);
    exec_or_exit(argv, environment);
}

/* The user can trace the hook, so it must hold nothing of memgov's: no descriptor, and no capability. */
static bool user_become(const Credentials *user)
{
    if (user->uid == geteuid() && user->gid == getegid())
        return true;

    int null = open("/dev/null", O_RDWR);
    fds_keep((int[]){ null, null, null }, 3);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L);
    return null >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           setgroups(user->n_groups, user->groups) == 0 && setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0;
}

/* Leaves PATH, and the variables that hook_environment() has put at the end. */
static void environment_strip(char **environment, size_t n_variables)
{
    size_t n = strv_length(environment), n_kept = 0;
    for (size_t i = 0; i < n; i++)
        if (i >= n - n_variables || startswith(environment[i], "PATH="))
            environment[n_kept++] = environment[i];
    environment[n_kept] = NULL;
}

static int hook_fork(Children *children, char *const *argv, char *const *variables, int input,
                     const Credentials *user, uint64_t timeout_usec, ChildHandler handler, void *userdata)
{
    _cleanup_free_ char **environment = hook_environment(variables);
    if (environment && user)
        environment_strip(environment, strv_length(variables));
    int r = environment ? child_watch(children, 0, handler, userdata) : -ENOMEM;
    if (r < 0)
        return r;

    /* posix_spawn() would block the event loop until the exec is done, however slow the disk. */
    Child *child = children->list;
    r = timer_new(sd_event_source_get_event(children->source), on_timeout, child, &child->timeout);
    child->pid = r < 0 ? -1 : fork();
    if (child->pid == 0) {
        hook_detach(children, input, STDERR_FILENO);
        if (user && (chdir("/") < 0 || !user_become(user)))
            _exit(EXIT_CANNOT_RUN);
        exec_or_exit(argv, environment);
    }
    if (child->pid < 0) {
        r = r < 0 ? r : -errno;
        child_free(children, child);
        return r;
    }

    timer_arm(child->timeout, more_by(now_usec(), timeout_usec));
    return 0;
}

int hook_start(Children *children, char *const *argv, char *const *variables, uint64_t timeout_usec,
               ChildHandler handler, void *userdata)
{
    return hook_fork(children, argv, variables, -1, NULL, timeout_usec, handler, userdata);
}

int hook_start_as(Children *children, char *const *argv, char *const *variables, const Credentials *user,
                  uint64_t timeout_usec, ChildHandler handler, void *userdata)
{
    return hook_fork(children, argv, variables, -1, user, timeout_usec, handler, userdata);
}

int hook_start_with_input(Children *children, char *const *argv, char *const *variables, int input,
                          uint64_t timeout_usec, ChildHandler handler, void *userdata)
{
    return hook_fork(children, argv, variables, input, NULL, timeout_usec, handler, userdata);
}
