#include "cmd/run/jobserver/token-pool.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux/file.h"

#define FIFO_NAME "/jobserver"

/* Shell scripts use descriptors up to 9 as they like. */
#define INHERITED_FD_MIN 10

/* Skips directories whose path needs quoting in MAKEFLAGS, since clients do not agree on how to quote. */
static int directory_make(char *path, size_t size)
{
    const char *const parents[] = { getenv("TMPDIR"), "/tmp", getenv("XDG_RUNTIME_DIR"), "/dev/shm" };
    int r = -ENOENT;
    ARRAY_FOREACH(parent, parents, ELEMENTSOF(parents)) {
        if (!*parent || **parent != '/' || strpbrk(*parent, " \t\n\\$(),%") ||
            (size_t)snprintf(path, size, "%s/memgov-XXXXXX", *parent) >= size)
            continue;
        if (mkdtemp(path))
            return 0;
        r = -errno;
    }
    *path = '\0';
    return r;
}

/* Uses open() and not dup(): clients change O_NONBLOCK, which duplicates would share. */
static int inherited_open(const char *path, int flags)
{
    _cleanup_close_ int fd = open(path, flags | O_CLOEXEC);
    int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, INHERITED_FD_MIN);
    return moved < 0 ? -errno : moved;
}

int token_pool_open(TokenPool *pool)
{
    int r = directory_make(pool->path, sizeof(pool->path) - strlen(FIFO_NAME));
    if (r < 0)
        return r;

    memcpy(pool->path + strlen(pool->path), FIFO_NAME, sizeof(FIFO_NAME));
    if (mkfifo(pool->path, 0600) < 0)
        return -errno;
    pool->fd = open(pool->path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (pool->fd < 0)
        return -errno;

    pool->read_fd = inherited_open(pool->path, O_RDONLY);
    pool->write_fd = inherited_open(pool->path, O_WRONLY);
    return MIN(MIN(pool->read_fd, pool->write_fd), 0);
}

void token_pool_close(TokenPool *pool)
{
    fd_close(pool->fd);
    fd_close(pool->read_fd);
    fd_close(pool->write_fd);

    char *slash = strrchr(pool->path, '/');
    if (slash) {
        unlink(pool->path);
        *slash = '\0';
        rmdir(pool->path);
    }
    *pool = TOKEN_POOL_NONE;
}

int token_pool_count(const TokenPool *pool)
{
    int n;
    return ioctl(pool->fd, FIONREAD, &n) < 0 ? -errno : n;
}

int token_pool_put(int fd, int n)
{
    char tokens[PIPE_BUF];
    memset(tokens, '+', sizeof(tokens));
    ssize_t written = write(fd, tokens, (size_t)CLAMP(n, 0, PIPE_BUF));
    return written < 0 ? 0 : (int)written;
}

int token_pool_take(int fd, int n)
{
    char tokens[PIPE_BUF];
    ssize_t taken = read(fd, tokens, (size_t)CLAMP(n, 0, PIPE_BUF));
    return taken < 0 ? 0 : (int)taken;
}
