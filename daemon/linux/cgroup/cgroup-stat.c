#include "linux/cgroup/cgroup-stat.h"

#include <fcntl.h>

#include "linux/file.h"

static int file_open(const CgroupStat *group, const char *name)
{
    int fd = open(cgroup_file(group->path, name).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int cgroup_stat_open(CgroupStat *group, const char *path)
{
    *group = CGROUP_STAT_CLOSED;
    group->path = strdup(path);
    if (!group->path)
        return -ENOMEM;

    /* Without swap accounting there is no memory.swap.current. */
    group->current_fd = file_open(group, "memory.current");
    group->stat_fd = file_open(group, "memory.stat");
    group->swap_fd = file_open(group, "memory.swap.current");
    int r = MIN(group->current_fd, group->stat_fd);
    if (r < 0)
        cgroup_stat_close(group);
    return MIN(r, 0);
}

void cgroup_stat_close(CgroupStat *group)
{
    fd_close(group->current_fd);
    fd_close(group->stat_fd);
    fd_close(group->swap_fd);
    fd_close(group->cpu_fd);
    free(group->path);
    *group = CGROUP_STAT_CLOSED;
}

static int number_read(int fd, uint64_t *ret)
{
    char text[32];
    int r = fd_read_small(fd, text, sizeof(text));
    return r < 0 ? r : limit_parse(text, ret);
}

int cgroup_stat_read_current(CgroupStat *group)
{
    uint64_t before = group->charged;
    int r = number_read(group->current_fd, &group->charged);
    return r < 0 ? r : group->charged != before;
}

int cgroup_stat_read(CgroupStat *group)
{
    char text[4096];
    int r = fd_read_small(group->stat_fd, text, sizeof(text));
    if (r < 0)
        return r;

    memory_stat_parse(text, &group->stat);
    return group->swap_fd >= 0 ? number_read(group->swap_fd, &group->swapped) : 0;
}

uint64_t cgroup_stat_cpu_usec(CgroupStat *group)
{
    char text[512];
    if (group->cpu_fd < 0)
        group->cpu_fd = file_open(group, "cpu.stat");
    return group->cpu_fd >= 0 && fd_read_small(group->cpu_fd, text, sizeof(text)) >= 0
               ? keyed_get(text, "usage_usec")
               : 0;
}

void cgroup_stat_cpu_done(CgroupStat *group)
{
    group->cpu_fd = fd_close(group->cpu_fd);
}
