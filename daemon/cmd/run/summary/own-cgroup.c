#include "cmd/run/summary/own-cgroup.h"

#include <fcntl.h>

#include "linux/cgroup/cgroup.h"
#include "linux/file.h"

#define VMSTAT_SIZE 16384

/* A container may see its own group at the top of the mount, whatever /proc calls it. */
static int own_file_open(const char *mount, const char *path, const char *name)
{
    const char *places[] = { path, "" };
    ARRAY_FOREACH(place, places, ELEMENTSOF(places)) {
        char file[PATH_MAX + 64];
        snprintf(file, sizeof(file), "%s%s/%s", mount, *place, name);
        int fd = open(file, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

void enclosure_open(Enclosure *enclosure)
{
    char path[PATH_MAX] = "";
    bool v1 = proc_cgroup_read(0, "memory", path, sizeof(path)) == 0;
    if (!v1)
        proc_cgroup_read(0, "", path, sizeof(path));

    const char *mount = v1 ? CGROUP_MOUNT "/memory" : CGROUP_MOUNT;
    enclosure->stat_fd = own_file_open(mount, path, "memory.stat");
    enclosure->kills_fd = own_file_open(mount, path, v1 ? "memory.oom_control" : "memory.events");
    if (enclosure->kills_fd < 0)
        enclosure->kills_fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC);
}

void enclosure_close(Enclosure *enclosure)
{
    enclosure->kills_fd = fd_close(enclosure->kills_fd);
    enclosure->stat_fd = fd_close(enclosure->stat_fd);
}

uint64_t enclosure_oom_kills(const Enclosure *enclosure)
{
    char text[VMSTAT_SIZE];
    return fd_read_small(enclosure->kills_fd, text, sizeof(text)) > 0 ? keyed_get(text, "oom_kill") : 0;
}

void enclosure_files(const Enclosure *enclosure, uint64_t *ret_cache, uint64_t *ret_refaults)
{
    char text[4096];
    if (fd_read_small(enclosure->stat_fd, text, sizeof(text)) < 0)
        text[0] = '\0';

    /* Both versions use these names. Before Linux 5.9, v1 counts no refaults. */
    *ret_cache = keyed_get(text, "active_file") + keyed_get(text, "inactive_file");
    *ret_refaults = keyed_get(text, "workingset_refault_file") + keyed_get(text, "workingset_refault");
}
