#include "linux/proc/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

#include "linux/file.h"

#define PM_EXCLUSIVE (UINT64_C(1) << 56)
#define PM_FILE_OR_SHARED (UINT64_C(1) << 61)
#define PM_SWAPPED (UINT64_C(1) << 62)
#define PM_PRESENT (UINT64_C(1) << 63)

#define ENTRIES_PER_READ 2048

/* A thread that never sleeps is preempted sooner or later, and then most likely while it holds the lock. */
#define REST_USEC 50

/* Empty addresses cost time too, and some runtimes map terabytes. This many times the process is skipped. */
#define SPARSE_FACTOR 256

typedef struct Range {
    uint64_t start, end;
    bool is_shared;
} Range;

/* Takes "START-END MODES OFFSET MAJOR:MINOR ...". False for a mapping that cannot add to the weight. */
static bool range_parse(const char *line, Range *ret)
{
    char *at, modes[5], device[4];
    ret->start = strtoull(line, &at, 16);
    ret->end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
    if (sscanf(at, " %4s %*s %3s", modes, device) != 2 || strlen(modes) != 4)
        return false;

    /* Shared memory is on tmpfs, which has no device. A private file gains pages only by being written. */
    bool has_device = !streq(device, "00:");
    ret->is_shared = modes[3] == 's';
    return ret->end > ret->start && !startswith(modes, "---") &&
           (!has_device || (!ret->is_shared && modes[1] == 'w'));
}

static void entry_count(uint64_t entry, const Range *range, uint64_t page_size, PageCounts *counts)
{
    bool is_own = entry & PM_EXCLUSIVE;
    if (entry & PM_SWAPPED)
        counts->swapped += page_size;
    else if ((entry & PM_PRESENT) && !(entry & PM_FILE_OR_SHARED))
        *(is_own ? &counts->anonymous_own : &counts->anonymous_common) += page_size;
    else if ((entry & PM_PRESENT) && range->is_shared)
        *(is_own ? &counts->shared_own : &counts->shared_common) += page_size;
}

static int range_count(int fd, const Range *range, PageCounts *counts)
{
    uint64_t entries[ENTRIES_PER_READ], page_size = (uint64_t)getpagesize();
    for (uint64_t page = range->start / page_size, end = range->end / page_size; page < end;) {
        ssize_t length = pread(fd, entries, (size_t)MIN(end - page, ENTRIES_PER_READ) * sizeof(uint64_t),
                               (off_t)(page * sizeof(uint64_t)));
        if (length <= 0)
            return length < 0 ? -errno : 0;

        size_t n = (size_t)length / sizeof(uint64_t);
        ARRAY_FOREACH(entry, entries, n)
            entry_count(*entry, range, page_size, counts);
        page += n;
        if (n == ENTRIES_PER_READ && (entries[0] & PM_PRESENT))
            usleep(REST_USEC);
    }
    return 0;
}

int pagemap_walk(pid_t pid, const ProcMemory *memory, PagemapHandler *handler, void *userdata)
{
    _cleanup_close_ int fd = open(proc_path(pid, "pagemap").text, O_RDONLY | O_CLOEXEC);
    _cleanup_fclose_ FILE *maps = fd < 0 ? NULL : fopen(proc_path(pid, "maps").text, "re");
    if (!maps)
        return -errno;

    _cleanup_free_ char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        Range range;
        line[strcspn(line, "\n")] = '\0';
        if (!range_parse(line, &range))
            continue;

        PageCounts counts = { .incomplete = (range.end - range.start) / SPARSE_FACTOR > memory->mapped };
        int r = counts.incomplete ? 0 : range_count(fd, &range, &counts);
        if (r < 0)
            return r;
        handler(line, &counts, userdata);
    }
    return feof(maps) ? 0 : -ESRCH;
}

static void counts_add(_unused_ const char *line, const PageCounts *counts, void *userdata)
{
    PageCounts *sum = userdata;
    sum->anonymous_own += counts->anonymous_own;
    sum->anonymous_common += counts->anonymous_common;
    sum->shared_own += counts->shared_own;
    sum->shared_common += counts->shared_common;
    sum->swapped += counts->swapped;
    sum->incomplete |= counts->incomplete;
}

int pagemap_sum(pid_t pid, const ProcMemory *memory, PageCounts *ret)
{
    *ret = (PageCounts){ 0 };
    return pagemap_walk(pid, memory, counts_add, ret);
}
