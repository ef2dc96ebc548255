#include "events/events-file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/quantity.h"
#include "linux/file.h"

/* The most that waits for a slow disk. It is half of the least events.size, so one write fits in a file. */
#define WAITING_MAX KIB(32)
#define CLOSE_USEC SECONDS(3)

typedef struct Append {
    ThreadTask task;
    Text lines;
    uint64_t size;
    int error;
    char path[];
} Append;

/* Events quote command lines, so not everyone may read them. */
static int log_open(const char *path, struct stat *ret)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    _cleanup_close_ int fd = open(path, flags, 0640);
    if (fd < 0 && errno == ENOENT) {
        _cleanup_free_ char *directory = strndup(path, (size_t)(basename(path) - path));
        if (!directory || mkdir(directory, 0755) < 0)
            return -errno;
        fd = open(path, flags, 0640);
    }
    if (fd < 0 || fstat(fd, ret) < 0)
        return -errno;
    return S_ISREG(ret->st_mode) && ret->st_nlink == 1 ? TAKE_FD(fd) : -EINVAL;
}

static int log_rotate(const char *path)
{
    _cleanup_(text_done) Text old = { 0 };
    text_addf(&old, "%s" EVENTS_FILE_OLD, path);
    if (old.cut)
        return -ENOMEM;

    /* ext4 writes a file out at once if it is renamed over another. */
    unlink(old.data);
    return rename(path, old.data) < 0 ? -errno : 0;
}

/* The file is open only for a moment, so it may be deleted, and its file system remounted or replaced. */
int events_file_append(const char *path, uint64_t size, const Text *lines)
{
    struct stat status = { 0 };
    _cleanup_close_ int fd = log_open(path, &status);
    if (fd >= 0 && status.st_size > 0 && (uint64_t)status.st_size + lines->length >= size / 2) {
        fd_close(fd);
        fd = log_rotate(path) ?: log_open(path, &status);
    }
    if (fd < 0)
        return fd;

    /* A power cut may have left a part of a line. */
    char last;
    bool is_torn = status.st_size > 0 && pread(fd, &last, 1, status.st_size - 1) == 1 && last != '\n';
    int r = (is_torn ? fd_write_all(fd, "\n", 1) : 0) ?: fd_write_all(fd, lines->data, lines->length);
    if (r < 0 && ftruncate(fd, status.st_size) < 0)
        return -errno;
    return r;
}

static void append_start(EventsFile *file);

static void append_work(ThreadTask *task)
{
    Append *append = CONTAINER_OF(task, Append, task);
    append->error = events_file_append(append->path, append->size, &append->lines);
}

static void append_done(ThreadTask *task)
{
    _cleanup_free_ Append *append = CONTAINER_OF(task, Append, task);
    EventsFile *file = task->owner;
    text_done(&append->lines);
    if (!file)
        return;

    file->is_writing = false;
    if (file->path && streq(file->path, append->path))
        file->written(file, append->error);
    append_start(file);
}

/* Without memory or a thread, the records wait for the next one. */
static void append_start(EventsFile *file)
{
    if (file->is_writing || !file->path || file->waiting.length == 0)
        return;

    size_t path_size = strlen(file->path) + 1;
    Append *append = malloc(sizeof(Append) + path_size);
    if (!append)
        return;
    *append =
        (Append){ .task = { append_work, append_done, file }, .lines = file->waiting, .size = file->size };
    memcpy(append->path, file->path, path_size);

    file->is_writing = thread_pool_submit(file->threads, &append->task) == 0;
    if (file->is_writing)
        file->waiting = (Text){ 0 };
    else
        free(append);
}

void events_file_add(EventsFile *file, const Text *record)
{
    if (!record->cut && file->waiting.length + record->length < WAITING_MAX)
        text_add_bytes(&file->waiting, record->data, record->length);
    if (file->waiting.cut)
        text_done(&file->waiting);
    append_start(file);
}

int events_file_set(EventsFile *file, const char *path, uint64_t size)
{
    free(file->path);
    file->path = path ? strdup(path) : NULL;
    file->size = size;
    return path && !file->path ? -ENOMEM : 0;
}

void events_file_close(EventsFile *file, sd_event *event)
{
    uint64_t deadline = now_usec() + CLOSE_USEC;
    while (file->is_writing && now_usec() < deadline && sd_event_run(event, MSEC(100)) >= 0)
        continue;

    if (file->is_writing)
        thread_pool_disown(file->threads, file);
    text_done(&file->waiting);
    free(file->path);
    *file = (EventsFile){ 0 };
}
