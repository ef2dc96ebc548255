/* The step language of hog and pool. A step is VERB or VERB=VALUE; the table at the end lists them.
 * Sizes take K, M or G, and times are in seconds.
 *
 * With HOG_TRACE set, each process appends lines of "TIME PID EVENT VALUE" to that file. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE_BYTES ((size_t)4096)
#define CHUNK_BYTES (64 * PAGE_BYTES)
#define MAX_REGIONS 64
#define HEARTBEAT_SEC 0.05
#define POLL_SEC 0.02
/* Whatever a broken test leaves behind ends by itself. */
#define LIFETIME_SEC 3600

typedef struct Region {
    char *start;
    size_t bytes;
} Region;

typedef struct Hog {
    size_t bytes_per_sec;
    Region regions[MAX_REGIONS];
    size_t n_regions;
    const char *file;
    bool term_ignored;
    size_t term_bytes;
    double term_delay_sec;
} Hog;

static volatile sig_atomic_t pending_signal;

static double clock_sec(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void trace(const char *event, long long value)
{
    const char *path = getenv("HOG_TRACE");
    if (!path)
        return;

    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        err(2, "%s", path);
    dprintf(fd, "%.3f %d %s %lld\n", clock_sec(CLOCK_REALTIME), getpid(), event, value);
    close(fd);
}

static size_t parse_bytes(const char *text)
{
    static const char units[] = "KMG";
    char *end;
    size_t bytes = strtoul(text, &end, 10);
    const char *unit = strchr(units, *end);
    if (end == text || !unit)
        errx(2, "'%s' is not a size", text);
    return *end ? bytes << (10 * (unit - units + 1)) : bytes;
}

static double parse_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end)
        errx(2, "'%s' is not a number", text);
    return number;
}

/* A signal cuts it short. */
static void nap(double sec)
{
    if (sec <= 0)
        return;
    time_t whole = (time_t)sec;
    nanosleep(&(struct timespec){ whole, (long)((sec - (double)whole) * 1e9) }, NULL);
}

static char *map_pages(size_t bytes)
{
    char *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        err(2, "mmap");
    /* Huge pages would make growth jump by 2 MiB on some hosts and not on others. */
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* Pages are not left all zero, since zram would store those for free. */
static void touch_pages(volatile char *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
        start[offset] = 1;
}

static void note_signal(int number)
{
    pending_signal = number;
}

static void hog_obey_signal(const Hog *hog)
{
    int number = pending_signal;
    if (!number)
        return;

    pending_signal = 0;
    trace("signal", number);
    if (hog->term_ignored)
        return;
    if (hog->term_bytes)
        touch_pages(map_pages(hog->term_bytes), hog->term_bytes);
    double end_sec = clock_sec(CLOCK_MONOTONIC) + hog->term_delay_sec;
    while (clock_sec(CLOCK_MONOTONIC) < end_sec)
        nap(POLL_SEC);
    trace("exit", 0);
    _exit(0);
}

static void hog_sleep_until(const Hog *hog, double end_sec)
{
    for (;;) {
        hog_obey_signal(hog);
        double left_sec = end_sec - clock_sec(CLOCK_MONOTONIC);
        if (left_sec <= 0)
            return;
        /* The bound covers a signal that arrives just before the nap. */
        nap(left_sec < 1 ? left_sec : 1);
    }
}

static void hog_pace(const Hog *hog, double start_sec, size_t done_bytes)
{
    double due_sec = hog->bytes_per_sec ? (double)done_bytes / (double)hog->bytes_per_sec : 0;
    hog_sleep_until(hog, start_sec + due_sec);
}

static void step_rate(Hog *hog, const char *value)
{
    hog->bytes_per_sec = parse_bytes(value);
}

static void step_grow(Hog *hog, const char *value)
{
    if (hog->n_regions == MAX_REGIONS)
        errx(2, "more than %d grow steps", MAX_REGIONS);

    size_t bytes = parse_bytes(value);
    char *start = map_pages(bytes);
    hog->regions[hog->n_regions++] = (Region){ start, bytes };
    double start_sec = clock_sec(CLOCK_MONOTONIC);
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES) {
        hog_pace(hog, start_sec, done);
        touch_pages(start + done, bytes - done < CHUNK_BYTES ? bytes - done : CHUNK_BYTES);
    }
    trace("grown", (long long)bytes);
}

static size_t host_available_bytes(void)
{
    char text[256] = "";
    int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "MemAvailable:") : NULL;
    if (!line)
        errx(2, "no MemAvailable in /proc/meminfo");
    close(fd);
    return strtoul(strchr(line, ' '), NULL, 10) * 1024;
}

static void step_leave(Hog *hog, const char *value)
{
    double start_sec = clock_sec(CLOCK_MONOTONIC);
    for (size_t done = 0; host_available_bytes() > parse_bytes(value); done += CHUNK_BYTES) {
        hog_pace(hog, start_sec, done);
        touch_pages(map_pages(CHUNK_BYTES), CHUNK_BYTES);
    }
}

static void step_free(Hog *hog, const char *value)
{
    (void)value;
    while (hog->n_regions > 0) {
        const Region *region = &hog->regions[--hog->n_regions];
        munmap(region->start, region->bytes);
    }
    trace("freed", 0);
}

static void step_lazy(Hog *hog, const char *value)
{
    step_grow(hog, value);
    const Region *region = &hog->regions[hog->n_regions - 1];
    if (madvise(region->start, region->bytes, MADV_FREE) < 0)
        err(2, "madvise");
}

static void step_rewrite(Hog *hog, const char *value)
{
    (void)value;
    for (size_t i = 0; i < hog->n_regions; i++)
        touch_pages(hog->regions[i].start, hog->regions[i].bytes);
    trace("rewritten", 0);
}

static void step_map_shared(Hog *hog, const char *value)
{
    size_t bytes = parse_bytes(value);
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || hog->n_regions == MAX_REGIONS)
        err(2, "mmap");
    hog->regions[hog->n_regions++] = (Region){ start, bytes };
    touch_pages(start, bytes);
    trace("grown", (long long)bytes);
}

/* Writes to one new descriptor after another, and reads nothing back. */
static void buffers_fill(Hog *hog, const char *value, int (*open_pair)(int *fds))
{
    static char chunk[16 * PAGE_BYTES];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

    double start_sec = clock_sec(CLOCK_MONOTONIC);
    for (size_t done = 0; done < parse_bytes(value); done += sizeof(chunk)) {
        int fds[2];
        hog_pace(hog, start_sec, done);
        if (open_pair(fds) < 0 || write(fds[1], chunk, sizeof(chunk)) < 0)
            err(2, "cannot fill a buffer");
    }
}

static int open_sockets(int *fds)
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
}

static int open_memfd(int *fds)
{
    return fds[1] = memfd_create("hog", 0);
}

static void step_pipes(Hog *hog, const char *value)
{
    buffers_fill(hog, value, pipe);
}

static void step_sockets(Hog *hog, const char *value)
{
    buffers_fill(hog, value, open_sockets);
}

static void step_memfds(Hog *hog, const char *value)
{
    buffers_fill(hog, value, open_memfd);
}

static void step_file(Hog *hog, const char *value)
{
    hog->file = value;
}

static int hog_open_file(const Hog *hog, int flags)
{
    if (!hog->file)
        errx(2, "a file step must come first");
    int fd = open(hog->file, flags | O_CLOEXEC, 0666);
    if (fd < 0)
        err(2, "%s", hog->file);
    return fd;
}

static void step_write(Hog *hog, const char *value)
{
    static char chunk[CHUNK_BYTES];
    size_t bytes = parse_bytes(value);
    int fd = hog_open_file(hog, O_WRONLY | O_APPEND | O_CREAT);
    double start_sec = clock_sec(CLOCK_MONOTONIC);
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES) {
        hog_pace(hog, start_sec, done);
        if (write(fd, chunk, sizeof(chunk)) < 0)
            err(2, "%s", hog->file);
    }
    fdatasync(fd);
    close(fd);
    trace("written", (long long)bytes);
}

static void step_scan(Hog *hog, const char *value)
{
    int fd = hog_open_file(hog, O_RDONLY);
    size_t bytes = (size_t)lseek(fd, 0, SEEK_END);
    const volatile char *start = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        err(2, "%s", hog->file);
    close(fd);

    double end_sec = clock_sec(CLOCK_MONOTONIC) + parse_number(value);
    do {
        for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES) {
            (void)start[offset];
            hog_obey_signal(hog);
        }
    } while (clock_sec(CLOCK_MONOTONIC) < end_sec);
    trace("scanned", (long long)bytes);
}

static void *page_dirty(void *page)
{
    touch_pages(page, PAGE_BYTES);
    return NULL;
}

/* One thread waits in a page fault and the other for the address space's lock, as when a process thrashes. */
static void step_jam(Hog *hog, const char *value)
{
    (void)value;
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, hog_open_file(hog, O_RDWR), 0);
    pthread_t thread;
    if (page == MAP_FAILED || pthread_create(&thread, NULL, page_dirty, page) != 0)
        err(2, "%s", hog->file);

    for (int extra = 0; pthread_tryjoin_np(thread, NULL) != 0; extra ^= PROT_EXEC) {
        nap(POLL_SEC);
        mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | extra);
    }
}

static void step_sleep(Hog *hog, const char *value)
{
    hog_sleep_until(hog, clock_sec(CLOCK_MONOTONIC) + parse_number(value));
}

static void step_hold(Hog *hog, const char *value)
{
    (void)value;
    hog_sleep_until(hog, clock_sec(CLOCK_MONOTONIC) + LIFETIME_SEC);
}

static void step_rest(Hog *hog, const char *value)
{
    (void)value;
    pause();
    hog_obey_signal(hog);
}

static void step_await(Hog *hog, const char *value)
{
    while (access(value, F_OK) < 0)
        hog_sleep_until(hog, clock_sec(CLOCK_MONOTONIC) + POLL_SEC);
}

static void step_burn(Hog *hog, const char *value)
{
    double end_sec = clock_sec(CLOCK_PROCESS_CPUTIME_ID) + parse_number(value);
    while (clock_sec(CLOCK_PROCESS_CPUTIME_ID) < end_sec)
        hog_obey_signal(hog);
    trace("burnt", 0);
}

static void step_spin(Hog *hog, const char *value)
{
    while (access(value, F_OK) < 0)
        hog_obey_signal(hog);
    trace("spun", 0);
}

static void step_heartbeat(Hog *hog, const char *value)
{
    (void)value;
    double worst_sec = 0;
    for (;;) {
        double due_sec = clock_sec(CLOCK_MONOTONIC) + HEARTBEAT_SEC;
        hog_sleep_until(hog, due_sec);
        /* Only a process that allocates feels a limit. */
        char *start = map_pages(CHUNK_BYTES);
        touch_pages(start, CHUNK_BYTES);
        munmap(start, CHUNK_BYTES);

        double late_sec = clock_sec(CLOCK_MONOTONIC) - due_sec;
        if (late_sec > worst_sec) {
            worst_sec = late_sec;
            trace("stall", (long long)(worst_sec * 1000));
        }
    }
}

static void step_ignore_term(Hog *hog, const char *value)
{
    (void)value;
    hog->term_ignored = true;
}

static void step_term_grow(Hog *hog, const char *value)
{
    hog->term_bytes = parse_bytes(value);
}

static void step_term_sleep(Hog *hog, const char *value)
{
    hog->term_delay_sec = parse_number(value);
}

static pid_t fork_or_die(void)
{
    pid_t pid = fork();
    if (pid < 0)
        err(2, "fork");
    if (pid == 0)
        alarm(LIFETIME_SEC);
    return pid;
}

static void hog_leave_to_child(Hog *hog)
{
    if (fork_or_die() == 0)
        return;
    step_hold(hog, NULL);
    _exit(0);
}

static void step_child(Hog *hog, const char *value)
{
    (void)value;
    hog_leave_to_child(hog);
    trace("child", getppid());
}

static void step_detach(Hog *hog, const char *value)
{
    (void)value;
    pid_t origin = getpid();
    hog_leave_to_child(hog);
    setsid();
    if (fork_or_die() > 0)
        _exit(0);
    trace("child", origin);
}

static void hog_run_step(Hog *hog, char *step);

static void step_spawn(Hog *hog, const char *value)
{
    pid_t pid = fork_or_die();
    if (pid == 0) {
        trace("child", getppid());
        hog_run_step(hog, strdup(value));
        _exit(0);
    }
    while (waitpid(pid, NULL, WNOHANG) == 0)
        hog_sleep_until(hog, clock_sec(CLOCK_MONOTONIC) + POLL_SEC);
}

static void step_orphan(Hog *hog, const char *value)
{
    pid_t pid = fork_or_die();
    if (pid > 0) {
        waitpid(pid, NULL, 0);
        return;
    }
    if (fork_or_die() == 0) {
        trace("child", 0);
        hog_run_step(hog, strdup(value));
        step_hold(hog, NULL);
    }
    _exit(0);
}

static Hog thread_hog;

static void *thread_run(void *step)
{
    hog_run_step(&thread_hog, step);
    step_hold(&thread_hog, NULL);
    return NULL;
}

static void step_thread(Hog *hog, const char *value)
{
    pthread_t thread;
    thread_hog = *hog;
    if (pthread_create(&thread, NULL, thread_run, strdup(value)) != 0)
        errx(2, "cannot start a thread");
    pthread_exit(NULL);
}

static void step_name(Hog *hog, const char *value)
{
    (void)hog;
    prctl(PR_SET_NAME, value);
}

static void step_mark(Hog *hog, const char *value)
{
    (void)hog;
    trace(value, 0);
}

static void step_exit(Hog *hog, const char *value)
{
    (void)hog;
    int status = (int)parse_number(value);
    trace("exit", status);
    _exit(status);
}

static const struct {
    const char *verb;
    void (*run)(Hog *hog, const char *value);
} steps[] = {
    { "rate", step_rate },               /* SIZE a second for later grow and write steps; 0: no limit */
    { "grow", step_grow },               /* by SIZE of anonymous memory */
    { "leave", step_leave },             /* grow until the host has only SIZE available */
    { "free", step_free },               /* all that has grown */
    { "lazy", step_lazy },               /* grow by SIZE, and free that with MADV_FREE */
    { "rewrite", step_rewrite },         /* write to all that has grown */
    { "map-shared", step_map_shared },   /* grow by SIZE of shared memory */
    { "pipes", step_pipes },             /* leave SIZE unread in pipes */
    { "sockets", step_sockets },         /* the same, in Unix sockets */
    { "memfds", step_memfds },           /* the same, in memfds that are not mapped */
    { "file", step_file },               /* PATH for write and scan */
    { "write", step_write },             /* append SIZE: cache, or shared memory on a tmpfs */
    { "scan", step_scan },               /* map the file and read it over and over for SECONDS */
    { "jam", step_jam },                 /* lock its address space while the file's system is frozen */
    { "sleep", step_sleep },             /* SECONDS */
    { "hold", step_hold },               /* until signalled */
    { "rest", step_rest },               /* the same, with no wake-up each second, so it may miss a signal */
    { "await", step_await },             /* sleep until PATH exists */
    { "burn", step_burn },               /* SECONDS of processor time */
    { "spin", step_spin },               /* use the processor until PATH exists */
    { "heartbeat", step_heartbeat },     /* hold, and trace each new worst stall in milliseconds */
    { "ignore-term", step_ignore_term }, /* trace TERM, HUP, QUIT and USR1, but stay */
    { "term-grow", step_term_grow },     /* SIZE that it needs in order to exit */
    { "term-sleep", step_term_sleep },   /* SECONDS that it needs in order to exit */
    { "child", step_child },             /* hold, and leave the other steps to a child */
    { "detach", step_detach },           /* the same, with an orphan in a session of its own */
    { "spawn", step_spawn },             /* wait for a child that takes one STEP */
    { "orphan", step_orphan },           /* fork twice, for a process that takes one STEP and holds */
    { "thread", step_thread },           /* end the main thread, while another takes one STEP and holds */
    { "name", step_name },               /* the process's NAME */
    { "mark", step_mark },               /* trace an event called WORD */
    { "exit", step_exit },               /* with STATUS */
};

static void hog_run_step(Hog *hog, char *step)
{
    const char *verb = strsep(&step, "=");
    for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++)
        if (strcmp(steps[i].verb, verb) == 0) {
            steps[i].run(hog, step ? step : "");
            return;
        }
    errx(2, "unknown step '%s'", verb);
}

/* Each of the texts holds steps, separated by spaces. */
static _Noreturn void hog_run(char *const *texts, int n_texts)
{
    static const int graceful[] = { SIGTERM, SIGHUP, SIGQUIT, SIGUSR1 };
    for (size_t i = 0; i < sizeof(graceful) / sizeof(graceful[0]); i++)
        sigaction(graceful[i], &(struct sigaction){ .sa_handler = note_signal }, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(LIFETIME_SEC);
    trace("start", getppid());

    Hog hog = { 0 };
    for (int i = 0; i < n_texts; i++) {
        /* A copy, so that the command line stays as it was given. */
        char *rest = strdup(texts[i]);
        for (char *step; (step = strsep(&rest, " "));)
            if (*step)
                hog_run_step(&hog, step);
    }
    trace("exit", 0);
    _exit(0);
}
