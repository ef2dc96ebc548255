/* This avoids libcgroup, which is not thread-safe and does not handle memory.reclaim's EAGAIN. */
#include "linux/cgroup/page-out.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "linux/cgroup/cgroup-stat.h"
#include "linux/file.h"

/* Reclaim in chunks, so that a worker that becomes active loses at most this much before the cancellation. */
#define CHUNK_BYTES MIB(16)
#define PROGRESS_MIN KIB(512)
/* The first pass over recently used pages only ages them, so allow a second. */
#define NO_PROGRESS_MAX 2

int page_out_probe(const char *cgroup)
{
    if (faccessat(AT_FDCWD, cgroup_file(cgroup, "memory.reclaim").text, W_OK, AT_EACCESS) == 0)
        return 1;
    return access(cgroup_file(cgroup, "memory.current").text, F_OK) == 0 ? 0 : -ENOENT;
}

static int chunk_reclaim(const char *cgroup, uint64_t bytes)
{
    /* Spare the page cache, which may hold code that others run. Before Linux 6.11, swappiness= is EINVAL. */
    char text[64];
    int length = snprintf(text, sizeof(text), "%" PRIu64, bytes);
    snprintf(text + length, sizeof(text) - (size_t)length, " swappiness=200");
    int r = cgroup_write(cgroup, "memory.reclaim", text);
    if (r == -EINVAL) {
        text[length] = '\0';
        r = cgroup_write(cgroup, "memory.reclaim", text);
    }

    /* EAGAIN only means that less was reclaimed: pages still being written to swap do not count yet. */
    return r == -EAGAIN ? 0 : r;
}

static int group_read(CgroupStat *group)
{
    int r = cgroup_stat_read_current(group);
    return r < 0 ? r : cgroup_stat_read(group);
}

int page_out(const char *cgroup, uint64_t bytes, const atomic_bool *cancelled, uint64_t *ret)
{
    _cleanup_(cgroup_stat_close) CgroupStat group = CGROUP_STAT_CLOSED;
    int r = cgroup_stat_open(&group, cgroup);
    if (r >= 0)
        r = group_read(&group);

    *ret = 0;
    for (int n_no_progress = 0; r >= 0 && n_no_progress < NO_PROGRESS_MAX && !*cancelled;) {
        uint64_t resident = cgroup_stat_resident(&group), charged = group.charged;
        uint64_t chunk = MIN(MIN(less_by(bytes, *ret), resident), CHUNK_BYTES);
        if (chunk < PROGRESS_MIN)
            break;

        r = chunk_reclaim(cgroup, chunk);
        if (r >= 0)
            r = group_read(&group);
        if (r < 0 || *cancelled)
            break;

        uint64_t gone = less_by(resident, cgroup_stat_resident(&group));
        *ret += gone;
        n_no_progress += MAX(gone, less_by(charged, group.charged)) < PROGRESS_MIN;
    }
    return MIN(r, 0);
}
