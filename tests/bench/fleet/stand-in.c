/*
 * A tiny stand-in for a proxy: stand-in NUMBER. It takes jobs at random times, and exits at once on TERM.
 *
 * While the file "leak" exists, every twentieth leaks: half of those steadily, and half with each job.
 * NUMBER.busy exists during a job. For a while after NUMBER.asked is touched, jobs are put off.
 * It appends "SECONDS NUMBER EVENT" to the file "log".
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define JOB_BYTES (512 * KIB)
#define STEP_BYTES (3072 * KIB)
#define ASKED_HOLDS_SEC 20

static int number;
static size_t ramp_bytes; /* each second */
static sigset_t term;

static void note(const char *event)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int fd = open("log", O_WRONLY | O_APPEND | O_CREAT, 0644);
    dprintf(fd, "%ld.%06ld %d %s\n", (long)now.tv_sec, now.tv_nsec / 1000, number, event);
    close(fd);
}

static void *take(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void leak(size_t bytes)
{
    if (bytes > 0 && access("leak", F_OK) == 0)
        take(bytes);
}

/* Returns false on TERM. */
static bool live_for(long seconds)
{
    long stride = ramp_bytes > 0 ? 1 : seconds;
    for (; seconds > 0; seconds -= stride) {
        if (sigtimedwait(&term, NULL, &(struct timespec){ .tv_sec = stride }) > 0)
            return false;
        leak(ramp_bytes);
    }
    return true;
}

static bool job_run(size_t leaked_bytes)
{
    void *memory = take(JOB_BYTES);
    leak(leaked_bytes);
    bool finished = live_for(2 + random() % 5);
    munmap(memory, JOB_BYTES);
    note(finished ? "done" : "interrupted");
    return finished;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    number = (int)strtol(argv[1], NULL, 10);
    srandom((unsigned)getpid());
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);

    char busy[32], asked[32];
    snprintf(busy, sizeof(busy), "%d.busy", number);
    snprintf(asked, sizeof(asked), "%d.asked", number);
    unlink(asked);

    bool steps = number % 40 == 20;
    if (number % 40 == 0)
        ramp_bytes = (size_t)(100 + 4 * (number / 40 % 27)) * KIB;
    take(256 * KIB);
    note("up");

    for (bool alive = true; alive && live_for(1 + random() % (number % 20 == 0 ? 24 : 120));) {
        struct stat status;
        close(creat(busy, 0644));
        if (stat(asked, &status) == 0 && time(NULL) < status.st_mtime + ASKED_HOLDS_SEC)
            note("put-off");
        else
            alive = job_run(steps ? STEP_BYTES : 0);
        unlink(busy);
    }
    note("down");
    return 0;
}
