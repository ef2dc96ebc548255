/* Any bytes as a mark in /run, as smaps, as a kernel file of columns, and as the path of a cgroup. */
#include <assert.h>

#include "engine/state-file.h"
#include "linux/proc/mappings.h"
#include "linux/proc/parse.h"
#include "linux/proc/smaps-rollup.h"
#include "linux/systemd/unit-name.h"

static void cgroup_mark_try(const char *text)
{
    _cleanup_free_ char *copy = strdup(text);
    const char *top = cgroup_mark_parse(copy);
    if (!top)
        return;

    _cleanup_(text_done) Text again = { 0 };
    cgroup_mark_format(top, &again);
    assert(top[0] == '/' && streq(again.data, text));
}

static void pool_mark_try(const char *text)
{
    PoolMark mark, again;
    if (pool_mark_parse(text, &mark) < 0)
        return;

    Text out = TEXT_FIXED(POOL_MARK_SIZE);
    pool_mark_format(&mark, &out);
    int r = pool_mark_parse(out.data, &again);
    assert(r == 0 && !out.cut && memcmp(&mark, &again, sizeof(mark)) == 0);
}

static void limit_mark_try(const char *text)
{
    LimitMark mark, again;
    if (limit_mark_parse(text, &mark) < 0)
        return;

    Text out = TEXT_FIXED(LIMIT_MARK_SIZE);
    limit_mark_format(&mark, &out);
    int r = limit_mark_parse(out.data, &again);
    assert(r == 0 && !out.cut && again.original == mark.original && again.ours == mark.ours);
    assert(again.former == mark.former && again.had_drop_in == mark.had_drop_in);
}

static void columns_try(const char *text)
{
    size_t n = 0;
    uint64_t last = 0;
    const char *at = text;
    for (uint64_t value; column_next(&at, &value); n++)
        last = value;
    assert(*at == '\0' && column_get(text, n) == 0 && (n == 0 || column_get(text, n - 1) == last));
}

static void unit_try(const char *path)
{
    char unit[UNIT_NAME_SIZE];
    size_t length = unit_from_cgroup(path, unit);
    assert(length <= strlen(path) && (length > 0) == (unit[0] != '\0') && !strchr(unit, '/'));
    assert(length == 0 || path[length] == '/' || path[length] == '\0');
}

static void smaps_try(char *text)
{
    SmapsRollupParser shares = { 0 };
    MappingsParser parser;
    mappings_parser_init(&parser);

    Mappings before = parser.mappings;
    for (const char *line; (line = strsep(&text, "\n"));) {
        smaps_rollup_parser_feed(&shares, line);
        mappings_parser_feed(&parser, line);
        if (!*line)
            before = *mappings_parser_finish(&parser);
    }
    assert(smaps_rollup_parser_finish(&shares).anonymous_in_common <= shares.anonymous);

    const Mappings *after = mappings_parser_finish(&parser);
    _cleanup_(text_done) Text heaviest = { 0 }, gains = { 0 };
    size_t n_heaviest = mappings_describe(NULL, after, &heaviest);
    size_t n_gains = mappings_describe(&before, after, &gains);
    assert((n_heaviest > 0) == (heaviest.length > 0) && (n_gains > 0) == (gains.length > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n)
{
    _cleanup_free_ char *text = strndup((const char *)bytes, n);
    cgroup_mark_try(text);
    limit_mark_try(text);
    pool_mark_try(text);
    columns_try(text);
    unit_try(text);
    smaps_try(text);
    return 0;
}
