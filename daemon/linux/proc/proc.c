#include "linux/proc/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "linux/file.h"

#define ARGUMENTS_MAX ((size_t)KIB(128))
#define CPUCLOCK_SCHED 2

ProcPath proc_path(pid_t pid, const char *name)
{
    ProcPath path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid > 0 ? pid : getpid(), name);
    return path;
}

static int proc_read(pid_t pid, const char *name, char *buffer, size_t size)
{
    int r = file_read_small(AT_FDCWD, proc_path(pid, name).text, buffer, size);
    return r == -ENOENT ? -ESRCH : r;
}

int pids_add(Pids *pids, pid_t pid)
{
    if (ARRAY_RESERVE(pids->items, pids->capacity, pids->n + 1) < 0)
        return -ENOMEM;
    pids->items[pids->n++] = pid;
    return 0;
}

void pids_done(Pids *pids)
{
    free(pids->items);
    *pids = (Pids){ 0 };
}

static int pids_list(const char *path, Pids *ret)
{
    _cleanup_closedir_ DIR *directory = opendir(path);
    if (!directory)
        return -errno;

    for (struct dirent *entry; (entry = readdir(directory));) {
        uint64_t pid;
        if (count_parse(entry->d_name, &pid) == 0 && pids_add(ret, (pid_t)pid) < 0)
            return -ENOMEM;
    }
    return 0;
}

int proc_list(Pids *ret)
{
    return pids_list("/proc", ret);
}

static int stat_read(pid_t pid, ProcStat *ret)
{
    char text[1024];
    int r = proc_read(pid, "stat", text, sizeof(text));
    return r < 0 ? r : proc_stat_parse(text, ret);
}

static void live_thread_find(pid_t pid, ProcStat *stat)
{
    _cleanup_(pids_done) Pids threads = { 0 };
    pids_list(proc_path(pid, "task").text, &threads);
    ARRAY_FOREACH(thread, threads.items, threads.n) {
        ProcStat own;
        if (stat_read(*thread, &own) == 0 && own.rss_pages > 0) {
            stat->thread = *thread;
            stat->rss_pages = own.rss_pages;
            return;
        }
    }
}

int proc_stat_read(pid_t pid, ProcStat *ret)
{
    int r = stat_read(pid, ret);
    if (r < 0)
        return r;

    ret->thread = pid;
    if (ret->zombie && !ret->dead)
        live_thread_find(pid, ret);
    return 0;
}

/* Before Linux 4.5, only statm tells anonymous pages from the rest. */
static int statm_read(pid_t pid, uint64_t *ret_anonymous)
{
    char text[128];
    int r = proc_read(pid, "statm", text, sizeof(text));
    if (r < 0)
        return r;

    *ret_anonymous = pages_to_bytes(less_by(column_get(text, 1), column_get(text, 2)));
    return 0;
}

int proc_memory_read(pid_t pid, ProcMemory *ret)
{
    char text[8192];
    int r = proc_read(pid, "status", text, sizeof(text));
    if (r < 0)
        return r;

    *ret = (ProcMemory){ .shared = keyed_get(text, "RssShmem"), .swapped = keyed_get(text, "VmSwap") };
    ret->rss = keyed_get(text, "VmRSS");
    ret->rss_max = keyed_get(text, "VmHWM");
    ret->mapped = ret->rss + ret->swapped;
    return keyed_find(text, "RssAnon", &ret->anonymous) ? 0 : statm_read(pid, &ret->anonymous);
}

/* A main thread that has exited has no command line, and stays behind when its process changes cgroup. */
static pid_t live_thread(pid_t pid)
{
    ProcStat stat;
    return pid > 0 && proc_stat_read(pid, &stat) == 0 ? stat.thread : pid;
}

int proc_cgroup_read(pid_t pid, const char *controller, char *ret, size_t size)
{
    char text[8192];
    int r = proc_read(live_thread(pid), "cgroup", text, sizeof(text));
    return r < 0 ? r : cgroup_path_parse(text, controller, ret, size);
}

uint64_t proc_cpu_nsec(pid_t pid)
{
    /* This is the kernel's ABI. clock_getcpuclockid() gives the same, but for a second system call. */
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | CPUCLOCK_SCHED);
    struct timespec used;

    /* A clock that counts whole ticks, as a sandbox's may, misses a short run. */
    if (clock_gettime(clock, &used) < 0 || used.tv_nsec % 1000000 == 0)
        return 0;
    return SECONDS(used.tv_sec) * 1000 + (uint64_t)used.tv_nsec;
}

pid_t proc_last_pid(void)
{
    char text[128];
    file_read_small(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
    return (pid_t)column_get(text, 4);
}

uint64_t pages_to_bytes(uint64_t pages)
{
    return pages * (uint64_t)getpagesize();
}

uint64_t ticks_to_usec(uint64_t ticks)
{
    return ticks * (SECONDS(1) / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t proc_age_usec(uint64_t start_ticks)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return less_by(SECONDS(now.tv_sec) + (uint64_t)now.tv_nsec / 1000, ticks_to_usec(start_ticks));
}

int proc_smaps_rollup_read(pid_t pid, SmapsRollup *ret)
{
    /* Before Linux 4.14 there is no smaps_rollup, but smaps has the same keys. */
    _cleanup_fclose_ FILE *file = fopen(proc_path(pid, "smaps_rollup").text, "re");
    if (!file && errno == ENOENT)
        file = fopen(proc_path(pid, "smaps").text, "re");
    if (!file)
        return -errno;

    SmapsRollupParser parser = { 0 };
    for (char line[256]; fgets(line, sizeof(line), file);)
        smaps_rollup_parser_feed(&parser, line);
    if (ferror(file))
        return -ESRCH;

    *ret = smaps_rollup_parser_finish(&parser);
    return 0;
}

int proc_arguments_read(pid_t pid, Text *ret)
{
    int r = file_read_all(AT_FDCWD, proc_path(live_thread(pid), "cmdline").text, ARGUMENTS_MAX, ret);
    return r == -EFBIG ? 0 : r;
}

int process_check(pid_t pid, uint64_t start_ticks)
{
    ProcStat stat;
    int r = pid > 0 ? proc_stat_read(pid, &stat) : -ESRCH;
    if (r < 0)
        return r;
    return stat.start_ticks == start_ticks && !stat.dead ? 0 : -ESRCH;
}

int proc_credentials_read(pid_t pid, uint64_t start_ticks, Credentials *ret)
{
    char status[4096];
    int r = file_read_small(AT_FDCWD, proc_path(pid, "status").text, status, sizeof(status));
    if (r >= 0)
        r = credentials_parse(status, ret);
    return r < 0 ? r : process_check(pid, start_ticks);
}

bool proc_handles_signal(pid_t pid, int signal)
{
    char status[8192];
    return file_read_small(AT_FDCWD, proc_path(pid, "status").text, status, sizeof(status)) > 0 &&
           signal_mask_has(status, "\nSigCgt:", signal);
}

int process_open(pid_t pid, uint64_t start_ticks)
{
    _cleanup_close_ int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return errno == EPERM ? -ENOSYS : -errno; /* old seccomp filters give EPERM for new calls */

    int r = process_check(pid, start_ticks);
    return r < 0 ? r : TAKE_FD(fd);
}

int process_signal(pid_t pid, uint64_t start_ticks, int pidfd, int signal)
{
    _cleanup_close_ int opened = pidfd < 0 ? process_open(pid, start_ticks) : -1;
    if (pidfd >= 0 || opened >= 0)
        return syscall(SYS_pidfd_send_signal, MAX(pidfd, opened), signal, NULL, 0) < 0 ? -errno : 0;
    if (opened != -ENOSYS)
        return opened;

    int r = process_check(pid, start_ticks);
    if (r < 0)
        return r;
    return kill(pid, signal) < 0 ? -errno : 0;
}
