#include "cmd/run/swap/swap.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/swap.h>
#include <unistd.h>

#include "cmd/run/swap/zram.h"
#include "linux/file.h"

#define LABEL "memgov-run"
#define FILE_PREFIX "memgov-swap-"
#define MAGIC "SWAPSPACE2"

/* The kernel's swap header starts at this offset in the first page. MAGIC ends that page. */
#define HEADER_OFFSET 1024
typedef struct Header {
    uint32_t version, last_page, n_bad_pages;
    uint8_t uuid[16];
    char label[16];
} Header;

/* The highest priority, so that the kernel uses this area before the host's own swap. */
#define PRIORITY SWAP_FLAG_PRIO_MASK

static int fd_lock(int fd, int operation)
{
    if (fd < 0)
        return -errno;
    if (flock(fd, operation) == 0)
        return fd;

    int r = -errno;
    close(fd);
    return r;
}

static int zram_create(SwapArea *area)
{
    area->zram = zram_add();
    if (area->zram < 0)
        return area->zram;

    snprintf(area->path, sizeof(area->path), "/dev/zram%d", area->zram);
    int fd = fd_lock(open(area->path, O_RDWR | O_CLOEXEC), LOCK_SH);
    if (fd < 0)
        zram_remove(area->zram);
    return fd;
}

/* swapon() would refuse a file on tmpfs too, but only after the file had taken its whole size in RAM. */
static bool directory_is_in_memory(const char *directory)
{
    struct statfs status;
    return statfs(directory, &status) == 0 &&
           ((uint32_t)status.f_type == TMPFS_MAGIC || (uint32_t)status.f_type == RAMFS_MAGIC);
}

static int file_create(SwapArea *area, const char *directory)
{
    /* The guardian may have another working directory. */
    _cleanup_free_ char *absolute = realpath(directory, NULL);
    if (!absolute)
        return -errno;
    if (directory_is_in_memory(absolute))
        return -EINVAL;
    int length = snprintf(area->path, sizeof(area->path), "%s/" FILE_PREFIX "XXXXXX", absolute);
    if (length >= (int)sizeof(area->path))
        return -ENAMETOOLONG;

    int fd = fd_lock(mkostemp(area->path, O_CLOEXEC), LOCK_SH);
    /* Btrfs swaps only to a file without copy-on-write, and that must be set while it is empty. */
    int flags = FS_NOCOW_FL, present = 0;
    if (fd >= 0 && ioctl(fd, FS_IOC_GETFLAGS, &present) == 0) {
        flags |= present;
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
    }
    return fd;
}

int swap_create(SwapArea *area, SwapKind kind, const char *directory)
{
    *area = (SwapArea){ .kind = kind };
    return kind == SWAP_ZRAM ? zram_create(area) : file_create(area, directory);
}

static int header_write(int fd, uint64_t size)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    _cleanup_free_ char *page = calloc(1, page_size);
    if (!page)
        return -ENOMEM;

    Header header = { .version = 1,
                      .last_page = (uint32_t)MIN(size / page_size - 1, UINT32_MAX),
                      .label = LABEL };
    memcpy(page + HEADER_OFFSET, &header, sizeof(header));
    memcpy(page + page_size - (sizeof(MAGIC) - 1), MAGIC, sizeof(MAGIC) - 1);
    return fd_write_all(fd, page, page_size);
}

/* swapoff() takes the same privilege as swapon(), and checks it before it looks at the path. */
static bool swap_is_permitted(void)
{
    return swapoff("") < 0 && errno == ENOENT;
}

int swap_activate(const SwapArea *area, int fd, uint64_t size)
{
    int r = area->kind == SWAP_ZRAM ? zram_configure(area->zram, size) : 0;
    if (r >= 0)
        r = header_write(fd, size);
    if (r >= 0 && area->kind == SWAP_FILE)
        r = -posix_fallocate(fd, 0, (off_t)size);
    if (r < 0)
        return r;

    if (fsync(fd) < 0)
        return -errno;
    r = swapon(area->path, SWAP_FLAG_PREFER | PRIORITY) < 0 ? -errno : 0;
    return r == -EPERM && swap_is_permitted() ? -EXFULL : r;
}

int swap_lock(const SwapArea *area)
{
    return fd_lock(open(area->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW), LOCK_SH);
}

int swap_remove(const SwapArea *area, int fd)
{
    _cleanup_close_ int lock = fd;

    /* EINVAL: the area is not active. EPERM, ENOSYS: swapon() cannot have succeeded either. */
    if (swapoff(area->path) < 0 && errno != EINVAL && errno != EPERM && errno != ENOSYS)
        return -errno;
    if (area->kind == SWAP_FILE)
        return unlink(area->path) < 0 ? -errno : 0;

    fd_close(TAKE_FD(lock));
    return zram_remove(area->zram);
}

static bool area_is_ours(const SwapArea *area, int fd)
{
    struct stat status;
    Header header;
    return fstat(fd, &status) == 0 && status.st_uid == 0 &&
           (area->kind == SWAP_ZRAM ? S_ISBLK(status.st_mode) : S_ISREG(status.st_mode)) &&
           pread(fd, &header, sizeof(header), HEADER_OFFSET) == sizeof(header) &&
           memcmp(header.label, LABEL, sizeof(LABEL)) == 0;
}

static void directory_sweep(SwapKind kind, const char *directory, const char *prefix)
{
    _cleanup_closedir_ DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *rest = startswith(entry->d_name, prefix);
        if (!rest)
            continue;

        SwapArea area = { .kind = kind, .zram = (int)strtol(rest, NULL, 10) };
        if (snprintf(area.path, sizeof(area.path), "%s/%s", directory, entry->d_name) >=
            (int)sizeof(area.path))
            continue;
        _cleanup_close_ int fd =
            fd_lock(open(area.path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), LOCK_EX | LOCK_NB);
        if (fd >= 0 && area_is_ours(&area, fd))
            swap_remove(&area, TAKE_FD(fd));
    }
}

void swap_sweep(const char *directory)
{
    directory_sweep(SWAP_ZRAM, "/dev", "zram");
    directory_sweep(SWAP_FILE, directory, FILE_PREFIX);
}

uint64_t swap_directory_room(const char *directory)
{
    /* Leave half of the free space to the command. */
    struct statvfs status;
    return statvfs(directory, &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize / 2 : UNLIMITED;
}
