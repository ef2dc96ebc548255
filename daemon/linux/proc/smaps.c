#include "linux/proc/smaps.h"

#include "linux/file.h"

int smaps_read(pid_t pid, MappingsParser *parser)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/smaps", pid);
    _cleanup_fclose_ FILE *file = fopen(path, "re");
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
