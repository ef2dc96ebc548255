/* memgov's own child processes: reaping them all, and running hooks. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-event.h>

#include "base/quantity.h"

/* As env and timeout use them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define STATUS_KILLED (128 + SIGKILL)

/* What a shell would make of a wait status: the exit status, or 128+N after signal N. */
int exit_status_of(int wait_status);

typedef struct Child Child;

/* `status` is the exit status, 128+N after signal N, or -ETIMEDOUT. */
typedef void (*ChildHandler)(int status, void *userdata);

typedef struct Children {
    sd_event_source *source;
    Child *list;

    /* As memgov found them, and as its children get them. */
    sigset_t mask;
    struct rlimit files;
} Children;

/* Also raises the limit on descriptors, and makes writes to a closed pipe fail instead of kill. */
int children_init(Children *children, sd_event *event);
void children_done(Children *children);

/* For a new child, before exec. */
void children_restore(const Children *children);
/* For a new child that will not exec: it must hold no pipe open that others wait on. `keep` may be -1. */
void fds_close_all(int keep);

/* For such a child, too: a name and command line that `pkill memgov` does not match. */
void helper_rename(const char *name);

/* Calls the handler, which may be NULL, when a child that the caller forked has ended. */
int child_watch(Children *children, pid_t pid, ChildHandler handler, void *userdata);
bool children_have(const Children *children, pid_t pid);
/* Kills and reaps a watched child, unless it has ended already. */
void child_end(Children *children, pid_t pid);

/* Runs a command without a shell. At its time limit it is killed, with all that it started. */
int hook_start(Children *children, char *const *argv, char *const *variables, uint64_t timeout_usec,
               ChildHandler handler, void *userdata);

/* No handler is called for this userdata any more. The children run on. */
void children_disown(Children *children, const void *userdata);
