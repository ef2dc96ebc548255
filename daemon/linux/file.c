#include "linux/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int fd_close(int fd)
{
    if (fd >= 0) {
        int saved = errno;
        close(fd);
        errno = saved;
    }
    return -1;
}

void standard_streams_reserve(void)
{
    /* open() takes the lowest free descriptor. The modes make reading stdin and writing stdout still fail. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDOUT_FILENO ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
}

int fd_read_small(int fd, char *buffer, size_t size)
{
    ssize_t n = pread(fd, buffer, size - 1, 0);
    buffer[MAX(n, 0)] = '\0';
    return n < 0 ? -errno : (int)n;
}

int file_read_small(int dir_fd, const char *path, char *buffer, size_t size)
{
    buffer[0] = '\0';
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd_read_small(fd, buffer, size);
}

int file_read_all(int dir_fd, const char *path, size_t max, Text *out)
{
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;

    for (size_t total = 0;;) {
        char buffer[4096];
        ssize_t n = read(fd, buffer, sizeof(buffer));
        if (n <= 0)
            return n < 0 ? -errno : 0;

        total += (size_t)n;
        if (total > max)
            return -EFBIG;
        text_add_bytes(out, buffer, (size_t)n);
        if (out->cut)
            return -ENOMEM;
    }
}

int fd_write_all(int fd, const void *data, size_t n)
{
    for (size_t done = 0; done < n;) {
        ssize_t written = write(fd, (const char *)data + done, n - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

int file_write_small(int dir_fd, const char *path, const char *text)
{
    _cleanup_close_ int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int file_replace(const char *path, const void *data, size_t n, mode_t mode)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path) >= (int)sizeof(temporary))
        return -ENAMETOOLONG;

    _cleanup_close_ int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -errno;

    int r = fd_write_all(fd, data, n);
    if (r == 0 && (fchmod(fd, mode) < 0 || rename(temporary, path) < 0))
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

static uint64_t clock_usec(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat of_a, of_b;
    return stat(a, &of_a) == 0 && stat(b, &of_b) == 0 && of_a.st_dev == of_b.st_dev &&
           of_a.st_ino == of_b.st_ino;
}

uint64_t now_usec(void)
{
    return clock_usec(CLOCK_MONOTONIC);
}

uint64_t wall_clock_usec(void)
{
    return clock_usec(CLOCK_REALTIME);
}
