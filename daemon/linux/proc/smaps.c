#include "linux/proc/smaps.h"

#include "linux/file.h"
#include "linux/proc/pagemap.h"

/* pagemap does not say how many processes share a page, so it is taken to be two. */
static void counts_feed(const char *line, const PageCounts *counts, void *userdata)
{
    uint64_t own = counts->anonymous_own + counts->shared_own;
    uint64_t common = counts->anonymous_common + counts->shared_common;
    mappings_parser_feed(userdata, line);
    mappings_parser_count(userdata, own + common / 2, counts->anonymous_own + counts->anonymous_common,
                          counts->swapped);
}

int smaps_read(pid_t pid, MappingsParser *parser)
{
    ProcStat stat;
    ProcMemory memory;
    int r = proc_stat_read(pid, &stat);
    if (r >= 0)
        r = proc_memory_read(stat.thread, &memory);
    if (r < 0)
        return r;
    if (!proc_smaps_is_quick(&memory))
        return pagemap_walk(stat.thread, &memory, counts_feed, parser);

    _cleanup_fclose_ FILE *file = fopen(proc_path(stat.thread, "smaps").text, "re");
    if (!file)
        return -errno;

    _cleanup_free_ char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        mappings_parser_feed(parser, line);
    }
    return feof(file) ? 0 : -EIO;
}
