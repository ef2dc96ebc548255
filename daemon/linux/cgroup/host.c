#include "linux/cgroup/host.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/sysinfo.h>

#include "linux/cgroup/cgroup.h"
#include "linux/file.h"

uint64_t host_memory_total(void)
{
    struct sysinfo info;
    return sysinfo(&info) == 0 ? (uint64_t)info.totalram * info.mem_unit : UNLIMITED;
}

uint64_t host_memory_available(void)
{
    char text[4096];
    if (file_read_small(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) < 0)
        return host_memory_total();

    /* MemAvailable came with Linux 3.14. */
    uint64_t available;
    if (keyed_find(text, "MemAvailable", &available))
        return available;
    return less_by(keyed_get(text, "MemFree") + keyed_get(text, "Cached"), keyed_get(text, "Shmem"));
}

void host_sysinfo(uint64_t *ret_swap_free, uint64_t *ret_shared)
{
    struct sysinfo info = { 0 };
    sysinfo(&info);
    *ret_swap_free = (uint64_t)info.freeswap * info.mem_unit;
    *ret_shared = (uint64_t)info.sharedram * info.mem_unit;
}

/* Reads a file of numbers. "max" and -1, which mean no limit, and a missing file all give 0. */
static uint64_t cpu_setting_read(const char *mount, const char *path, const char *name, unsigned column)
{
    char file[PATH_MAX + 64], text[64];
    snprintf(file, sizeof(file), "%s%s/%s", mount, path, name);
    return file_read_small(AT_FDCWD, file, text, sizeof(text)) < 0 || text[0] == '-'
               ? 0
               : column_get(text, column);
}

uint64_t cpu_quota_read(const char *mount, const char *path)
{
    char at[PATH_MAX];
    string_copy(at, sizeof(at), streq(path, "/") ? "" : path);

    /* In cgroup v1, a container sees its own group at the top of the mount, which the walk reaches too. */
    for (uint64_t tightest = UNLIMITED;;) {
        uint64_t quota =
            cpu_setting_read(mount, at, "cpu.max", 0) ?: cpu_setting_read(mount, at, "cpu.cfs_quota_us", 0);
        uint64_t period = quota == 0 ? 0 :
            cpu_setting_read(mount, at, "cpu.max", 1) ?: cpu_setting_read(mount, at, "cpu.cfs_period_us", 0);
        if (period > 0)
            tightest = MIN(tightest, (quota + period - 1) / period);

        char *slash = strrchr(at, '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

static uint64_t own_cpu_quota(void)
{
    char path[PATH_MAX];
    if (proc_cgroup_read(0, "cpu", path, sizeof(path)) == 0)
        return cpu_quota_read(CGROUP_MOUNT "/cpu", path);
    if (proc_cgroup_read(0, "", path, sizeof(path)) == 0)
        return cpu_quota_read(CGROUP_MOUNT, path);
    return UNLIMITED;
}

unsigned host_cpus(void)
{
    cpu_set_t set;
    uint64_t allowed =
        (uint64_t)(sched_getaffinity(0, sizeof(set), &set) == 0 ? CPU_COUNT(&set) : get_nprocs());
    uint64_t quota = own_cpu_quota();
    return (unsigned)MIN(allowed, quota);
}

static uint64_t v1_limit(const char *path)
{
    char file[PATH_MAX + 64], text[4096];
    uint64_t limit;

    /* A container sees its own group at the top of the mount, whatever /proc calls it. */
    snprintf(file, sizeof(file), CGROUP_MOUNT "/memory%s/memory.stat", path);
    if (file_read_small(AT_FDCWD, file, text, sizeof(text)) < 0)
        file_read_small(AT_FDCWD, CGROUP_MOUNT "/memory/memory.stat", text, sizeof(text));
    return keyed_find(text, "hierarchical_memory_limit", &limit) && limit < GIB(1) << 30 ? limit : UNLIMITED;
}

uint64_t host_own_limit(void)
{
    char path[PATH_MAX];
    if (proc_cgroup_read(0, "memory", path, sizeof(path)) == 0)
        return v1_limit(path);
    if (proc_cgroup_read(0, "", path, sizeof(path)) == 0)
        return cgroup_ceiling(path);
    return UNLIMITED;
}
