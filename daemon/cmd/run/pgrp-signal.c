#include "cmd/run/pgrp-signal.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux/file.h"

#define REPLY_TIMEOUT_MSEC 1000

static _Noreturn void pgrp_signal_main(int fd)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    helper_rename("mg-witness");
    fds_keep(&fd, 1);

    for (int signal; recv(STDIN_FILENO, &signal, sizeof(signal), 0) > 0;) {
        sigemptyset(&set);
        sigaddset(&set, signal);
        bool received = sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == signal;
        send(STDIN_FILENO, &received, sizeof(received), 0);
    }
    _exit(EXIT_SUCCESS);
}

int pgrp_signal_start(PgrpSignal *pgrp_signal, Children *children)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return -errno;
    _cleanup_close_ int ours = fds[0], theirs = fds[1];

    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        pgrp_signal_main(theirs);

    *pgrp_signal = (PgrpSignal){ .children = children, .pid = pid, .fd = TAKE_FD(ours) };
    return child_watch(children, pid, NULL, NULL);
}

void pgrp_signal_stop(PgrpSignal *pgrp_signal)
{
    if (pgrp_signal->pid > 0) {
        child_end(pgrp_signal->children, pgrp_signal->pid);
        fd_close(pgrp_signal->fd);
        pgrp_signal->pid = 0;
    }
}

bool pgrp_signal_received(PgrpSignal *pgrp_signal, int signal)
{
    bool received = false;
    if (pgrp_signal->pid > 0 &&
        (send(pgrp_signal->fd, &signal, sizeof(signal), MSG_NOSIGNAL) < 0 ||
         poll(&(struct pollfd){ .fd = pgrp_signal->fd, .events = POLLIN }, 1, REPLY_TIMEOUT_MSEC) <= 0 ||
         recv(pgrp_signal->fd, &received, sizeof(received), 0) <= 0))
        pgrp_signal_stop(pgrp_signal);
    return received;
}
