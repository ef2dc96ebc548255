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

void own_cgroup_open(OwnCgroup *own_cgroup)
{
    char path[PATH_MAX] = "";
    bool v1 = proc_cgroup_read(0, "memory", path, sizeof(path)) == 0;
    if (!v1)
        proc_cgroup_read(0, "", path, sizeof(path));

    const char *mount = v1 ? CGROUP_MOUNT "/memory" : CGROUP_MOUNT;
    own_cgroup->group = CGROUP_STAT_CLOSED;
    if (!v1)
        cgroup_stat_open(&own_cgroup->group, path);
    own_cgroup->stat_fd = own_file_open(mount, path, "memory.stat");
    own_cgroup->kills_fd = own_file_open(mount, path, v1 ? "memory.oom_control" : "memory.events");
    if (own_cgroup->kills_fd < 0)
        own_cgroup->kills_fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC);
}

void own_cgroup_close(OwnCgroup *own_cgroup)
{
    own_cgroup->kills_fd = fd_close(own_cgroup->kills_fd);
    own_cgroup->stat_fd = fd_close(own_cgroup->stat_fd);
    cgroup_stat_close(&own_cgroup->group);
}

uint64_t own_cgroup_used(OwnCgroup *own_cgroup)
{
    CgroupStat *group = &own_cgroup->group;
    return cgroup_stat_read_current(group) < 0 || cgroup_stat_read(group) < 0 ? 0 : cgroup_stat_used(group);
}

uint64_t own_cgroup_oom_kills(const OwnCgroup *own_cgroup)
{
    char text[VMSTAT_SIZE];
    return fd_read_small(own_cgroup->kills_fd, text, sizeof(text)) > 0 ? keyed_get(text, "oom_kill") : 0;
}

void own_cgroup_files(const OwnCgroup *own_cgroup, uint64_t *ret_cache, uint64_t *ret_refaults)
{
    char text[4096];
    if (fd_read_small(own_cgroup->stat_fd, text, sizeof(text)) < 0)
        text[0] = '\0';

    /* cgroup v1 and v2 both use these keys. Before Linux 5.9, v1 counts no refaults. */
    *ret_cache = keyed_get(text, "active_file") + keyed_get(text, "inactive_file");
    *ret_refaults = keyed_get(text, "workingset_refault_file") + keyed_get(text, "workingset_refault");
}
