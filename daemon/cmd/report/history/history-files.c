#include "cmd/report/history/history-files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux/file.h"

#define BLOCK_SIZE_USUAL KIB(4)

HistoryFileName history_file_name(const HistoryFile *file)
{
    HistoryFileName name;
    snprintf(name.text, sizeof(name.text), "%06" PRIu64 "-%016" PRIx64 ".history", file->number, file->id);
    return name;
}

static bool file_identify(int dir_fd, const char *name, HistoryFile *ret)
{
    char *end;
    struct stat status;

    ret->number = strtoull(name, &end, 10);
    ret->id = *end == '-' ? strtoull(end + 1, NULL, 16) : 0;
    if (!streq(history_file_name(ret).text, name) || fstatat(dir_fd, name, &status, 0) < 0 ||
        !S_ISREG(status.st_mode))
        return false;

    ret->size = (uint64_t)status.st_size;
    ret->disk_size = (ret->size + BLOCK_SIZE_USUAL - 1) / BLOCK_SIZE_USUAL * BLOCK_SIZE_USUAL;
    ret->modified_usec = SECONDS(MAX(status.st_mtime, 0) + 1);
    return true;
}

static int file_compare(const void *left, const void *right)
{
    const HistoryFile *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

int history_files_list(int dir_fd, HistoryFile **ret, size_t *ret_n)
{
    _cleanup_close_ int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_closedir_ DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (!directory)
        return -errno;
    TAKE_FD(fd);

    _cleanup_free_ HistoryFile *files = NULL;
    size_t n = 0, capacity = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (ARRAY_RESERVE(files, capacity, n + 1) < 0)
            return -ENOMEM;
        n += file_identify(dir_fd, entry->d_name, &files[n]);
    }
    if (n > 0)
        qsort(files, n, sizeof(*files), file_compare);
    *ret = TAKE_PTR(files);
    *ret_n = n;
    return 0;
}

/* Without systemd, nobody has made the parent. Only root may read the names of all users' processes. */
static int directory_open(const char *path)
{
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    string_copy(parent, MIN(sizeof(parent), (size_t)(slash ? slash - path : 0) + 1), path);

    if ((*parent && mkdir(parent, 0755) < 0 && errno != EEXIST) || (mkdir(path, 0700) < 0 && errno != EEXIST))
        return -errno;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

/* Age alone removes none of the newest files, so a clock that jumps ahead does not erase the history. */
static void files_prune(int dir_fd, const HistoryFile *files, size_t n, const HistoryTail *tail,
                        HistoryLimits limits, uint64_t wall_usec)
{
    uint64_t total = tail->offset + tail->length + BLOCK_SIZE_USUAL;
    ARRAY_FOREACH(file, files, n)
        total += file->id == tail->file_id ? 0 : file->disk_size;

    for (size_t i = 0; i < n && files[i].id != tail->file_id; i++) {
        bool is_old = less_by(wall_usec, files[i].modified_usec) > limits.keep_usec && n - i > HISTORY_FILES;
        if (total <= limits.size && !is_old)
            return;
        if (unlinkat(dir_fd, history_file_name(&files[i]).text, 0) == 0)
            total -= files[i].disk_size;
    }
}

static int file_write_tail(int dir_fd, const HistoryFile *file, const HistoryTail *tail)
{
    _cleanup_close_ int fd =
        openat(dir_fd, history_file_name(file).text, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || lseek(fd, (off_t)tail->offset, SEEK_SET) < 0)
        return -errno;

    int r = fd_write_all(fd, tail->data, tail->length);
    if (r >= 0 && (fdatasync(fd) < 0 || (tail->offset == 0 && fsync(dir_fd) < 0)))
        return -errno;
    return r;
}

int history_files_append(const char *directory, const HistoryTail *tail, HistoryLimits limits,
                         uint64_t wall_usec)
{
    _cleanup_close_ int dir_fd = directory_open(directory);
    _cleanup_free_ HistoryFile *files = NULL;
    size_t n = 0;

    int r = dir_fd < 0 ? dir_fd : history_files_list(dir_fd, &files, &n);
    if (r < 0)
        return r;

    HistoryFile own = { .number = n > 0 ? files[n - 1].number + 1 : 1, .id = tail->file_id };
    ARRAY_FOREACH(file, files, n)
        if (file->id == tail->file_id)
            own = *file;
    if (own.size < tail->offset)
        return -ESTALE;

    files_prune(dir_fd, files, n, tail, limits, wall_usec);
    return file_write_tail(dir_fd, &own, tail);
}
