#include "engine/mark.h"

#include <inttypes.h>

#include "linux/proc/parse.h"

#define CGROUP_HEADER "memgov-cgroup 1\n"
#define LIMIT_HEADER "memgov-limit 1\n"

void cgroup_mark_format(const char *top, Text *out)
{
    text_addf(out, CGROUP_HEADER "%s\n", top);
}

const char *cgroup_mark_parse(char *text)
{
    size_t length = strlen(text);
    if (!startswith(text, CGROUP_HEADER "/") || text[length - 1] != '\n')
        return NULL;

    text[length - 1] = '\0';
    return text + strlen(CGROUP_HEADER);
}

void limit_mark_format(const LimitMark *mark, Text *out)
{
    text_addf(out,
              LIMIT_HEADER "original %" PRIu64 "\nours %" PRIu64 "\nformer %" PRIu64 "\nhad_drop_in %d\n",
              mark->original, mark->ours, mark->former, mark->had_drop_in);
}

int limit_mark_parse(const char *text, LimitMark *ret)
{
    *ret = (LimitMark){ .had_drop_in = keyed_get(text, "had_drop_in") > 0 };
    bool whole = startswith(text, LIMIT_HEADER) && keyed_find(text, "original", &ret->original) &&
                 keyed_find(text, "ours", &ret->ours) && keyed_find(text, "former", &ret->former);
    return whole ? 0 : -EBADMSG;
}
