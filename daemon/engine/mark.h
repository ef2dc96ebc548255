/* The text of the marks that the daemon leaves in /run. */
#pragma once

#include <limits.h>

#include "base/text.h"

#define CGROUP_MARK_SIZE (PATH_MAX + 32)
#define LIMIT_MARK_SIZE 256

void cgroup_mark_format(const char *top, Text *out);
/* Returns the path, which lies in `text`, or NULL. */
const char *cgroup_mark_parse(char *text);

typedef struct LimitMark {
    uint64_t original; /* the unit's MemoryMax= before memgov's */
    uint64_t ours;     /* the last that memgov asked for */
    uint64_t former;   /* what `ours` replaces, and may not have replaced yet */
    bool had_drop_in;
} LimitMark;

void limit_mark_format(const LimitMark *mark, Text *out);
int limit_mark_parse(const char *text, LimitMark *ret);
