#include "cmd/run/swap/zram.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/file.h"
#include "linux/proc/parse.h"

#define CONTROL "/sys/class/zram-control"

/* udev opens a device after each change, and removal fails with EBUSY meanwhile. */
#define REMOVE_TRIES 100
#define REMOVE_PAUSE_USEC 50000

typedef struct Attribute {
    char path[64];
} Attribute;

static Attribute attribute_of(int number, const char *name)
{
    Attribute attribute;
    snprintf(attribute.path, sizeof(attribute.path), "/sys/block/zram%d/%s", number, name);
    return attribute;
}

static void module_load(void)
{
    char *argv[] = { "/sbin/modprobe", "--quiet", "zram", NULL }, *no_variables[] = { NULL };
    pid_t pid;
    if (posix_spawn(&pid, argv[0], NULL, NULL, argv, no_variables) == 0)
        waitpid(pid, NULL, 0);
}

int zram_add(void)
{
    if (access(CONTROL, F_OK) < 0)
        module_load();

    /* Reading hot_add creates a device even on a read-only /sys, where it could never be removed. */
    _cleanup_close_ int remover = open(CONTROL "/hot_remove", O_WRONLY | O_CLOEXEC);
    if (remover < 0)
        return -errno;

    char text[16];
    int r = file_read_small(AT_FDCWD, CONTROL "/hot_add", text, sizeof(text));
    return r < 0 ? r : (int)column_get(text, 0);
}

int zram_configure(int number, uint64_t size)
{
    /* lz4 is fast, and a faulting process waits for each page. If it is missing, the default stays. */
    file_write_small(AT_FDCWD, attribute_of(number, "comp_algorithm").path, "lz4");

    char text[32];
    snprintf(text, sizeof(text), "%" PRIu64, size);
    return file_write_small(AT_FDCWD, attribute_of(number, "disksize").path, text);
}

int zram_remove(int number)
{
    char text[16];
    snprintf(text, sizeof(text), "%d", number);
    for (int tries = 1;; tries++) {
        int r = file_write_small(AT_FDCWD, CONTROL "/hot_remove", text);
        if (r != -EBUSY || tries == REMOVE_TRIES)
            return r;
        usleep(REMOVE_PAUSE_USEC);
    }
}

int zram_stat_open(int number)
{
    int fd = open(attribute_of(number, "mm_stat").path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

uint64_t zram_used(int stat_fd)
{
    char text[256];
    if (fd_read_small(stat_fd, text, sizeof(text)) < 0)
        return 0;

    /* The third column of mm_stat is mem_used_total. */
    return column_get(text, 2);
}
