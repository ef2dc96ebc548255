#include "linux/swap-areas.h"

#include <fcntl.h>
#include <limits.h>

#include "linux/file.h"
#include "linux/proc/parse.h"

/* An area with less left is as good as full. */
#define ROOM_MIN MIB(1)

/* Seen from another mount namespace, as in the daemon's sandbox, /dev/zram0 may be listed as /zram0. */
static const char *zram_name(const char *path, const char *type)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return streq(type, "partition") && startswith(name, "zram") ? name : NULL;
}

/* After a heading, each line has a path with its blanks escaped, a type, two sizes in KiB and a priority. */
SwapAreas swap_areas_parse(const char *text, ZramReader zram_ram)
{
    SwapAreas areas = { 0 };
    long highest = LONG_MIN;
    for (const char *line = text; (line = strchr(line, '\n'));) {
        char path[1024], type[16], size_kib[24], used_kib[24], priority_text[16];
        if (sscanf(++line, "%1023s %15s %23s %23s %15s", path, type, size_kib, used_kib, priority_text) != 5)
            continue;

        uint64_t size = KIB(column_get(size_kib, 0)), used = KIB(column_get(used_kib, 0));
        long priority = strtol(priority_text, NULL, 10);
        const char *zram = zram_name(path, type);
        areas.size += size;
        areas.used += used;
        if (zram) {
            areas.zram_used += used;
            areas.zram_ram += zram_ram(zram);
        }
        if (less_by(size, used) >= ROOM_MIN && priority >= highest) {
            areas.next_is_disk = !zram || (priority == highest && areas.next_is_disk);
            highest = priority;
        }
    }
    return areas;
}

static uint64_t zram_ram_read(const char *name)
{
    char path[PATH_MAX], text[256];
    snprintf(path, sizeof(path), "/sys/block/%s/mm_stat", name);
    /* The third column is mem_used_total. */
    return file_read_small(AT_FDCWD, path, text, sizeof(text)) < 0 ? 0 : column_get(text, 2);
}

SwapAreas swap_areas_read(void)
{
    char text[4096];
    return file_read_small(AT_FDCWD, "/proc/swaps", text, sizeof(text)) < 0
               ? (SwapAreas){ 0 }
               : swap_areas_parse(text, zram_ram_read);
}
