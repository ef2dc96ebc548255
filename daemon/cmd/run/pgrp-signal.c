#include "cmd/run/pgrp-signal.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux/file.h"

#define ANSWER_MSEC 1000

static _Noreturn void witness_main(int fd)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    helper_rename("mg-witness");
    fds_close_all(fd);

    for (int signal; recv(fd, &signal, sizeof(signal), 0) > 0;) {
        sigemptyset(&set);
        sigaddset(&set, signal);
        bool saw = sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == signal;
        send(fd, &saw, sizeof(saw), 0);
    }
    _exit(EXIT_SUCCESS);
}

int witness_start(Witness *witness, Children *children)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return -errno;
    _cleanup_close_ int ours = fds[0], theirs = fds[1];

    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        witness_main(theirs);

    *witness = (Witness){ .children = children, .pid = pid, .fd = TAKE_FD(ours) };
    return child_watch(children, pid, NULL, NULL);
}

void witness_stop(Witness *witness)
{
    if (witness->pid > 0) {
        child_end(witness->children, witness->pid);
        fd_close(witness->fd);
        witness->pid = 0;
    }
}

bool witness_saw(Witness *witness, int signal)
{
    bool saw = false;
    if (witness->pid > 0 &&
        (send(witness->fd, &signal, sizeof(signal), MSG_NOSIGNAL) < 0 ||
         poll(&(struct pollfd){ .fd = witness->fd, .events = POLLIN }, 1, ANSWER_MSEC) <= 0 ||
         recv(witness->fd, &saw, sizeof(saw), 0) <= 0))
        witness_stop(witness);
    return saw;
}
