/* What /proc shows of a process's work: its program, its listening sockets, and what it waits for. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

#define TRAITS_LISTENERS_MAX 8

typedef enum ListenerUse {
    LISTENER_HELD,     /* it is open, and may just have been inherited */
    LISTENER_POLLED,   /* a thread is in select() or poll(), whose set may include it */
    LISTENER_ACCEPTED, /* a thread waits for its input, in accept(), a read or epoll */
} ListenerUse;

typedef struct Listener {
    uint64_t inode;
    int fd;
    ListenerUse use;
} Listener;

/* Whatever may not be read stays zero. */
typedef struct Traits {
    uint64_t program;     /* a hash of its executable's path */
    uint64_t anonymous;   /* in full, whether or not a fork shares it */
    bool handles_sigchld; /* it catches or blocks that signal */
    bool awaits_any;      /* it waits for whichever child exits, or for a signal */
    bool is_blocked; /* each of its threads waits, with no time limit, for something that another must do */
    Listener listeners[TRAITS_LISTENERS_MAX];
    size_t n_listeners;
} Traits;

/* These can block on the process: use the thread pool. */

/* Adds the inodes of the listening TCP and Unix sockets in the process's network namespace to a set. */
void listening_read(pid_t pid, Map *listening);
void traits_read(pid_t pid, const Map *listening, Traits *ret);
