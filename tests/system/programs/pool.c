/* A pre-fork master: pool [OPTION...] STEPS...
 *
 * Each STEPS argument is one worker, forked without exec (see steps.h). A worker that ends is replaced.
 * TTIN adds a worker, TTOU drops the newest, and TERM or INT ends the pool.
 *
 *   --share SIZE          memory that the master fills before it forks
 *   --replacement STEPS   what later workers do; by default, the same as the one before
 *   --delay SECONDS       before each replacement
 *   --no-replace          replace nobody
 *   --status N            the pool's exit status
 */
#include "steps.h"

#include <getopt.h>

#define MAX_WORKERS 2048

typedef struct Slot {
    pid_t pid;
    char *steps;
} Slot;

typedef struct Pool {
    Slot slots[MAX_WORKERS];
    int n_slots;
    char *replacement;
    double delay_sec;
    bool no_replace;
    int status;
} Pool;

static void slot_start(Slot *slot, char *worker_steps)
{
    slot->steps = worker_steps;
    slot->pid = fork_or_die();
    if (slot->pid == 0)
        hog_run(&slot->steps, 1);
    trace("fork", slot->pid);
}

static void pool_add(Pool *pool, char *worker_steps)
{
    if (pool->n_slots == MAX_WORKERS)
        errx(2, "more than %d workers", MAX_WORKERS);
    slot_start(&pool->slots[pool->n_slots++], worker_steps);
}

static char *pool_later_steps(const Pool *pool, const Slot *before)
{
    return pool->replacement ? pool->replacement : before->steps;
}

static void pool_drop_newest(Pool *pool)
{
    if (pool->n_slots > 1 && pool->slots[--pool->n_slots].pid > 0)
        kill(pool->slots[pool->n_slots].pid, SIGTERM);
}

static void pool_replace(Pool *pool, Slot *slot)
{
    slot->pid = 0;
    if (pool->no_replace)
        return;
    nap(pool->delay_sec);
    slot_start(slot, pool_later_steps(pool, slot));
}

static void pool_reap(Pool *pool)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        trace(WIFSIGNALED(status) ? "reap-killed" : "reap", pid);
        for (int i = 0; i < pool->n_slots; i++)
            if (pool->slots[i].pid == pid)
                pool_replace(pool, &pool->slots[i]);
    }
}

/* With KILL, so that any signal in a worker's trace is somebody else's. */
static void pool_stop(const Pool *pool)
{
    for (int i = 0; i < pool->n_slots; i++)
        if (pool->slots[i].pid > 0)
            kill(pool->slots[i].pid, SIGKILL);
    while (wait(NULL) > 0)
        continue;
}

static void pool_parse_options(Pool *pool, int argc, char **argv)
{
    static const struct option options[] = {
        { "share", required_argument, NULL, 's' },  { "replacement", required_argument, NULL, 'r' },
        { "delay", required_argument, NULL, 'd' },  { "no-replace", no_argument, NULL, 'n' },
        { "status", required_argument, NULL, 'x' }, { 0 },
    };
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) >= 0;) {
        if (option == 's')
            step_grow(&(Hog){ 0 }, optarg);
        else if (option == 'r')
            pool->replacement = optarg;
        else if (option == 'd')
            pool->delay_sec = parse_number(optarg);
        else if (option == 'n')
            pool->no_replace = true;
        else if (option == 'x')
            pool->status = (int)parse_number(optarg);
        else
            exit(2);
    }
    if (optind == argc)
        errx(2, "no workers");
}

int main(int argc, char **argv)
{
    static const int handled[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGTTIN, SIGTTOU };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof(handled) / sizeof(handled[0]); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    alarm(LIFETIME_SEC);

    static Pool pool;
    trace("master", getppid());
    pool_parse_options(&pool, argc, argv);
    for (int i = optind; i < argc; i++)
        pool_add(&pool, argv[i]);

    for (;;) {
        int number = sigwaitinfo(&signals, NULL);
        if (number > 0 && number != SIGCHLD)
            trace("signal", number);

        if (number == SIGCHLD)
            pool_reap(&pool);
        else if (number == SIGTTIN)
            pool_add(&pool, pool_later_steps(&pool, &pool.slots[pool.n_slots - 1]));
        else if (number == SIGTTOU)
            pool_drop_newest(&pool);
        else if (number == SIGTERM || number == SIGINT)
            break;
    }
    pool_stop(&pool);
    return pool.status;
}
