/* Reaps all of memgov's child processes, and runs hooks: the commands that a policy names. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-event.h>

#include "linux/proc/parse.h"

/* The same exit statuses as env(1) and timeout(1). */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define STATUS_KILLED (128 + SIGKILL)

/* Converts a wait status as a shell does: to the exit status, or to 128+N after signal N. */
int exit_status_of(int wait_status);

/* Ends this process by a signal, without a core file. Returns only in PID 1, which the kernel protects. */
void die_of(int number);

typedef struct Child Child;

/* `status` is the exit status, 128+N after signal N, or -ETIMEDOUT. */
typedef void (*ChildHandler)(int status, void *userdata);

typedef struct Children {
    sd_event_source *source;
    Child *list;

    /* Of the child whose handler is being called after its exit. */
    int wait_status;
    uint64_t rss_max; /* the most that it, or a descendant that was waited for, had in RAM */

    /* The signal mask and RLIMIT_NOFILE that memgov inherited, which its children get back. */
    sigset_t mask;
    struct rlimit files;
    bool gets_huge_pages_back;
} Children;

/* Also raises RLIMIT_NOFILE, and blocks SIGPIPE and SIGXFSZ so that writes fail instead of killing memgov. */
int children_init(Children *children, sd_event *event);
void children_done(Children *children);

/* Huge pages would fill in the free and the untouched parts of a large heap. Children are not affected. */
void own_huge_pages_disable(Children *children);

/* Restores what memgov inherited and has changed for itself. Call it in a child before exec. */
void children_restore(const Children *children);
/*
 * Moves up to three descriptors to 0, 1 and 2, and closes all others, so that a child that never execs holds
 * nobody's pipe open.
 */
void fds_keep(const int *fds, int n);

/* Renames a child that never execs, command line included, so that `pkill memgov` does not match it. */
void helper_rename(const char *name);

/* Calls the handler, which may be NULL, when a child that the caller forked has ended. */
int child_watch(Children *children, pid_t pid, ChildHandler handler, void *userdata);
bool children_have(const Children *children, pid_t pid);
/* Kills and reaps a watched child, unless it has ended already. */
void child_end(Children *children, pid_t pid);

/* Returns memgov's environment with `variables` added. Free only the array: the strings are borrowed. */
char **hook_environment(char *const *variables);
/* For a new child: becomes the command, in a session of its own. A negative `input` stands for /dev/null. */
_Noreturn void hook_exec(const Children *children, char *const *argv, char *const *environment, int input,
                         int output);

/* Runs a command without a shell. After `timeout_usec`, its whole process group is killed. */
int hook_start(Children *children, char *const *argv, char *const *variables, uint64_t timeout_usec,
               ChildHandler handler, void *userdata);
/* With a `user`, it runs as that one, in /, and of memgov's environment gets only PATH. */
int hook_start_as(Children *children, char *const *argv, char *const *variables, const Credentials *user,
                  uint64_t timeout_usec, ChildHandler handler, void *userdata);
int hook_start_with_input(Children *children, char *const *argv, char *const *variables, int input,
                          uint64_t timeout_usec, ChildHandler handler, void *userdata);

/* Cancels the handlers that have this userdata. The children keep running. */
void children_disown(Children *children, const void *userdata);
