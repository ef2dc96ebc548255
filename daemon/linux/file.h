/* Descriptors, small files and the clocks. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/text.h"

/* Returns -1, for `fd = fd_close(fd)`. */
int fd_close(int fd);

static inline void fd_closep(int *fd)
{
    fd_close(*fd);
}
DEFINE_CLEANUP(FILE, fclose)
DEFINE_CLEANUP(DIR, closedir)
#define _cleanup_close_ _cleanup_(fd_closep)
#define _cleanup_fclose_ _cleanup_(fclosep)
#define _cleanup_closedir_ _cleanup_(closedirp)

#define TAKE_FD(variable)        \
    ({                           \
        int taken_ = (variable); \
        (variable) = -1;         \
        taken_;                  \
    })

/* Keeps memgov's own descriptors out of the places of closed standard streams. An exec closes them again. */
void standard_streams_reserve(void);

/* One read from the start, terminated and cut to fit: enough for most kernel files. Returns the length. */
int fd_read_small(int fd, char *buffer, size_t size);
int file_read_small(int dir_fd, const char *path, char *buffer, size_t size);

/* Appends the whole file. Returns -EFBIG for one of more than `most` bytes. */
int file_read_all(int dir_fd, const char *path, size_t most, Text *out);

int fd_write_all(int fd, const void *data, size_t n);

/* One write to a file that exists, as the kernel's control files want it. */
int file_write_small(int dir_fd, const char *path, const char *text);

/* Readers see the old contents or the new, never a part. */
int file_replace(const char *path, const void *data, size_t n, mode_t mode);

uint64_t now_usec(void);
uint64_t wall_clock_usec(void);
