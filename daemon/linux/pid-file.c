#include "linux/pid-file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "linux/file.h"

/* Some file systems round times down by two seconds, and clocks get small corrections. */
#define CLOCK_SLACK_USEC SECONDS(5)

#define FIX_PATH "correct match.pid_file"

static int refuse(PidFileFault *fault, const char *why, const char *fix)
{
    *fault = (PidFileFault){ why, fix };
    return -EPERM;
}

static int failure(PidFileFault *fault, int error)
{
    *fault = (PidFileFault){ strerror(-error), FIX_PATH };
    return error == -ENOENT ? -ESRCH : error;
}

/* Opens one name of a path with O_PATH. A link is followed only if nobody but root can have put it there. */
static int entry_open(int directory, const char *name, PidFileFault *fault)
{
    struct stat entry, parent;
    _cleanup_close_ int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &entry) < 0 || fstat(directory, &parent) < 0)
        return failure(fault, -errno);
    if (!S_ISLNK(entry.st_mode))
        return TAKE_FD(fd);

    if (entry.st_uid != 0 || parent.st_uid != 0 ||
        ((parent.st_mode & (S_IWGRP | S_IWOTH)) && !(parent.st_mode & S_ISVTX)))
        return refuse(fault, "its path has a symbolic link that others than root can change",
                      "give the real path in match.pid_file");
    int target = openat(directory, name, O_PATH | O_CLOEXEC);
    return target < 0 ? failure(fault, -errno) : target;
}

static int path_open(const char *path, PidFileFault *fault)
{
    char copy[PATH_MAX];
    string_copy(copy, sizeof(copy), path);
    int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return failure(fault, -errno);

    for (char *rest = copy, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        _cleanup_close_ int directory = *name ? fd : -1;
        if (*name)
            fd = entry_open(directory, name, fault);
    }
    return fd;
}

/* The PID is the first word. PostgreSQL, for one, has more lines. */
static int pid_parse(char *text, pid_t *ret, PidFileFault *fault)
{
    static const char blanks[] = " \t\r\n";
    uint64_t number;
    text += strspn(text, blanks);
    text[strcspn(text, blanks)] = '\0';
    if (!*text)
        return -ESRCH;
    if (count_parse(text, &number) < 0 || number < 2 || number > INT_MAX)
        return refuse(fault, "it does not begin with the PID of a server", FIX_PATH);
    *ret = (pid_t)number;
    return 0;
}

int pid_file_read(const char *path, PidFile *ret, PidFileFault *fault)
{
    struct stat status;
    struct statfs mount;
    _cleanup_close_ int fd = path_open(path, fault);
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0 || fstatfs(fd, &mount) < 0)
        return failure(fault, -errno);
    if (!S_ISREG(status.st_mode))
        return refuse(fault, "it is not a regular file", FIX_PATH);
    if (status.st_nlink > 1)
        return refuse(fault, "it has another hard link, so it may be another server's", "remove that link");
    if ((status.st_mode & S_IWOTH) ||
        ((status.st_mode & S_IWGRP) && status.st_uid == 0 && status.st_gid != 0))
        return refuse(fault, "others than its owner can write to it", "start the server with a umask of 022");

    /* Only now is it opened for reading, since a FIFO would block. So would a lease, without O_NONBLOCK. */
    char text[64], again[32];
    snprintf(again, sizeof(again), "/proc/self/fd/%d", fd);
    _cleanup_close_ int readable = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int r = readable < 0 ? -errno : fd_read_small(readable, text, sizeof(text));
    if (r < 0)
        return failure(fault, r);

    *ret = (PidFile){
        .owner = status.st_uid,
        .written_usec = SECONDS(MAX(status.st_mtim.tv_sec, 0)) + (uint64_t)status.st_mtim.tv_nsec / 1000,
        .is_of_this_boot = mount.f_type == TMPFS_MAGIC,
    };
    return pid_parse(text, &ret->pid, fault);
}

/*
 * A process that started after the file was written has only reused the PID. But a board without a battery
 * sets its clock forward by years after it boots. A file in RAM that seems older than the boot shows that.
 */
static bool process_is_newer(const PidFile *file, const ProcStat *stat)
{
    uint64_t age_usec = less_by(wall_clock_usec(), file->written_usec);
    if (file->is_of_this_boot && age_usec > proc_age_usec(0))
        return false;
    return age_usec > proc_age_usec(stat->start_ticks) + CLOCK_SLACK_USEC;
}

int pid_file_verify(const PidFile *file, ProcStat *ret, PidFileFault *fault)
{
    char text[1024];
    int r = proc_stat_read(file->pid, ret);
    if (r >= 0)
        r = ret->dead ? -ESRCH
                      : file_read_small(AT_FDCWD, proc_path(file->pid, "status").text, text, sizeof(text));
    if (r < 0)
        return failure(fault, r);

    bool is_kernel = ret->session == 0 && ret->rss_pages == 0;
    if (is_kernel || keyed_get(text, "Tgid") != (uint64_t)file->pid)
        return refuse(fault, "it names a thread", "start the server again, so that it writes the file anew");
    if (file->owner != 0 && keyed_get(text, "Uid") != file->owner)
        return refuse(fault, "it belongs to a user, and names a process of another",
                      "have the server's own user, or root, write it");
    if (process_is_newer(file, ret))
        return refuse(fault, "it is older than the process that it names, which has reused the PID",
                      "start the server; or if it runs, and only the clock was set since, touch the file");
    return 0;
}
