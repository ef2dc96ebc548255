/* Helpers for file descriptors, for reading and writing whole files, and for reading the clocks. */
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

/* Opens /dev/null on closed standard streams, so that no other file gets descriptor 0, 1 or 2. */
void standard_streams_reserve(void);

/* Reads once from offset 0 (enough for most kernel files), truncates and adds a NUL. Returns the length. */
int fd_read_small(int fd, char *buffer, size_t size);
int file_read_small(int dir_fd, const char *path, char *buffer, size_t size);

/* Appends the whole file. Returns -EFBIG if it has more than `max` bytes. */
int file_read_all(int dir_fd, const char *path, size_t max, Text *out);

int fd_write_all(int fd, const void *data, size_t n);

/* Writes to an existing file with a single write(), as the kernel's control files require. */
int file_write_small(int dir_fd, const char *path, const char *text);

/* Replaces the file atomically: readers see the old contents or the new, never a part. */
int file_replace(const char *path, const void *data, size_t n, mode_t mode);

/* Whether both paths exist, and lead to one file. */
bool file_is_same(const char *a, const char *b);

uint64_t now_usec(void);
uint64_t wall_clock_usec(void);
