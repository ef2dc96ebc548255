/*
 * forker storm N     waits for SIGUSR2, and at each forks N children; all but every thousandth exit at once
 * forker reuse PID   has a child take that PID, and waits: the child prints each signal that it gets
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void storm(long n_children)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_IGN);

    for (;;) {
        puts("calm");
        fflush(stdout);
        sigwaitinfo(&set, NULL);
        for (long i = 1; i <= n_children; i++) {
            if (fork() != 0)
                continue;
            if (i % 1000 == 0)
                pause();
            _exit(0);
        }
    }
}

static _Noreturn void report_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    printf("%d\n", getpid());
    for (;;) {
        fflush(stdout);
        printf("signal %d\n", sigwaitinfo(&all, NULL));
    }
}

static int reuse(long wanted)
{
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "we");
    if (!last || fprintf(last, "%ld", wanted - 1) < 0 || fclose(last) != 0)
        err(1, "ns_last_pid");
    if (fork() == 0)
        report_signals();

    wait(NULL);
    puts("killed");
    return 1;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "storm") == 0)
        storm(strtol(argv[2], NULL, 10));
    if (argc == 3 && strcmp(argv[1], "reuse") == 0)
        return reuse(strtol(argv[2], NULL, 10));
    errx(2, "usage: forker storm N | forker reuse PID");
}
