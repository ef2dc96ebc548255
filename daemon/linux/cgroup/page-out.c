/* This avoids libcgroup, which is not thread-safe and does not handle memory.reclaim's EAGAIN. */
#include "linux/cgroup/page-out.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "linux/cgroup/cgroup-stat.h"
#include "linux/file.h"

/* Reclaim in chunks, so that a worker that becomes active loses at most this much before the cancellation. */
#define CHUNK_BYTES MIB(16)
#define CHUNK_MIN KIB(512)
/* Two of the batches in which the kernel charges and counts. */
#define PROGRESS_MIN_PAGES 128
/* The first pass over recently used pages only ages them, so allow a second. */
#define NO_PROGRESS_MAX 2

int page_out_probe(const char *cgroup)
{
    if (faccessat(AT_FDCWD, cgroup_file(cgroup, "memory.reclaim").text, W_OK, AT_EACCESS) == 0)
        return 1;
    return access(cgroup_file(cgroup, "memory.current").text, F_OK) == 0 ? 0 : -ENOENT;
}

/*
 * Only swappiness=max (Linux 6.16) spares the page cache, which may hold code that others run. With 200
 * (Linux 6.11) the kernel still takes inactive cache first, but prefers anonymous memory to the rest.
 */
int page_out_request(CgroupWriter writer, const char *cgroup, uint64_t bytes)
{
    static const char *const options[] = { " swappiness=max", " swappiness=200", "" };
    for (size_t i = 0; i < ELEMENTSOF(options); i++) {
        char text[64];
        snprintf(text, sizeof(text), "%" PRIu64 "%s", bytes, options[i]);
        int r = writer(cgroup, "memory.reclaim", text);

        /* EAGAIN only means that less was reclaimed: pages still being written to swap do not count yet. */
        if (r != -EINVAL)
            return r < 0 && r != -EAGAIN ? r : i == 0;
    }
    return -EINVAL;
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
        uint64_t resident = cgroup_stat_resident(&group), charged = group.charged, cache = group.stat.cache;
        uint64_t chunk = MIN(MIN(less_by(bytes, *ret), resident), CHUNK_BYTES);
        if (chunk < CHUNK_MIN)
            break;

        r = page_out_request(cgroup_write, cgroup, chunk);
        bool spares_cache = r > 0;
        if (r >= 0)
            r = group_read(&group);
        if (r < 0 || *cancelled)
            break;

        uint64_t gone = less_by(resident, cgroup_stat_resident(&group));
        *ret += gone;

        /* An older kernel must get through the cache first. A newer one takes it only when it cannot swap. */
        uint64_t freed =
            less_by(charged, group.charged + (spares_cache ? less_by(cache, group.stat.cache) : 0));
        n_no_progress += MAX(gone, freed) < PROGRESS_MIN_PAGES * (uint64_t)getpagesize();
    }
    return MIN(r, 0);
}

/* A missing file, such as memory.swap.current without swap accounting, reads as 0. */
static uint64_t amount_read(const char *cgroup, const char *name)
{
    char text[32];
    return cgroup_read(cgroup, name, text, sizeof(text)) < 0 ? 0 : column_get(text, 0);
}

static uint64_t thread_cpu_usec(void)
{
    struct timespec time = { 0 };
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return SECONDS(time.tv_sec) + (uint64_t)time.tv_nsec / 1000;
}

int page_out_cold(const char *cgroup, uint64_t bytes, PageOutCost *ret)
{
    uint64_t charged = amount_read(cgroup, "memory.current"),
             swapped = amount_read(cgroup, "memory.swap.current");
    uint64_t start_usec = thread_cpu_usec();
    int r = cgroup_write(cgroup, "memory.reclaim", limit_text(bytes).text);
    *ret = (PageOutCost){ .cpu_usec = less_by(thread_cpu_usec(), start_usec) };
    if (r < 0 && r != -EAGAIN)
        return r;

    /* Pages on their way to a disk are still charged, and what the group allocates hides what it lost. */
    uint64_t uncharged = less_by(charged, amount_read(cgroup, "memory.current"));
    uint64_t to_swap = less_by(amount_read(cgroup, "memory.swap.current"), swapped);
    ret->freed = MAX(MAX(uncharged, to_swap), r < 0 ? 0 : bytes);
    return 0;
}

int paging_stat_read(const char *cgroup, PagingStat *ret)
{
    char text[4096];
    uint64_t stall_usec = 0;
    bool has_pressure = cgroup_read(cgroup, "memory.pressure", text, sizeof(text)) >= 0 &&
                        pressure_parse(text, &stall_usec) >= 0;
    bool is_writable = page_out_probe(cgroup) > 0;

    /* Read last, so that a group that has gone is not taken for one that lacks those two. */
    int r = cgroup_read(cgroup, "memory.stat", text, sizeof(text));
    if (r < 0)
        return r;
    if (!has_pressure || !is_writable)
        return has_pressure ? -EACCES : -ENODATA;

    *ret = (PagingStat){
        .swapped = amount_read(cgroup, "memory.swap.current"),
        .zswapped = keyed_get(text, "zswapped"),
        .zswap = keyed_get(text, "zswap"),
        .swap_refaults = keyed_get(text, "workingset_refault_anon"),
        .stall_usec = stall_usec,
    };
    memory_stat_parse(text, &ret->memory);
    return 0;
}
