#include "linux/proc/mappings.h"

#include <stdio.h>

#include "linux/proc/parse.h"

#define NAMED_MAX 3
#define NAMED_SHARE_MIN PERCENT(5)

/* These keep their places. The rest go to the heaviest names, and what finds no place counts as "other". */
enum {
    PLACE_HEAP,
    PLACE_ANONYMOUS,
    PLACE_STACK,
    PLACE_OTHER,
    N_FIXED_PLACES,
};

static const Mappings empty = { {
    [PLACE_HEAP] = { "heap", 0 },
    [PLACE_ANONYMOUS] = { "anonymous memory", 0 },
    [PLACE_STACK] = { "stack", 0 },
    [PLACE_OTHER] = { "other mappings", 0 },
} };

static const struct {
    const char *prefix;
    const char *name; /* NULL keeps the kernel's */
    bool is_shared_memory;
} kinds[] = {
    { "[heap]", "heap", false },
    { "[stack", "stack", false },
    { "/SYSV", "System V shared memory", true },
    { "/dev/zero", "anonymous shared memory", true },
    { "[anon_shmem:", NULL, true },
    { "/memfd:", NULL, true },
    { "/dev/shm/", NULL, true },
    { "/run/", NULL, true },
};

static void mappings_add(Mappings *mappings, const Mapping *mapping)
{
    Mapping *lightest = &mappings->items[N_FIXED_PLACES];
    ARRAY_FOREACH(item, mappings->items, MAPPINGS_MAX) {
        if (streq(item->name, mapping->name)) {
            item->weight += mapping->weight;
            return;
        }
        if (item > lightest && item->weight < lightest->weight)
            lightest = item;
    }

    mappings->items[PLACE_OTHER].weight += MIN(lightest->weight, mapping->weight);
    if (mapping->weight > lightest->weight)
        *lightest = *mapping;
}

void mappings_parser_init(MappingsParser *parser)
{
    *parser = (MappingsParser){ .mappings = empty };
}

const Mappings *mappings_parser_finish(MappingsParser *parser)
{
    /* A file's clean pages are cache, and pages that a fork left in common must not count twice. */
    uint64_t resident =
        parser->is_shared_memory ? parser->proportional : MIN(parser->proportional, parser->anonymous);
    parser->open.weight = resident + parser->swapped;
    if (parser->open.weight > 0)
        mappings_add(&parser->mappings, &parser->open);
    parser->proportional = parser->anonymous = parser->swapped = 0;
    return &parser->mappings;
}

/* Of a long path, the end says most. */
static void mapping_set_name(Mapping *mapping, const char *name)
{
    size_t length = strlen(name), most = sizeof(mapping->name) - 1;
    if (length <= most)
        string_copy(mapping->name, sizeof(mapping->name), name);
    else
        snprintf(mapping->name, sizeof(mapping->name), "...%s", name + length - (most - 3));
}

static void mapping_open(MappingsParser *parser, const char *name, bool is_shared)
{
    mappings_parser_finish(parser);
    parser->is_shared_memory = false;
    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
        if (startswith(name, kind->prefix) && (is_shared || !kind->is_shared_memory)) {
            parser->is_shared_memory = kind->is_shared_memory;
            name = kind->name ? kind->name : name;
            break;
        }
    }
    mapping_set_name(&parser->open, *name ? name : empty.items[PLACE_ANONYMOUS].name);
}

void mappings_parser_feed(MappingsParser *parser, const char *line)
{
    char modes[5] = "";
    int name_at = 0;
    if (sscanf(line, "%*[0-9a-f]-%*[0-9a-f] %4s %*s %*s %*s %n", modes, &name_at) == 1 && name_at > 0) {
        mapping_open(parser, line + name_at, modes[3] == 's');
        return;
    }

    parser->proportional += keyed_get(line, "Pss");
    parser->anonymous += keyed_get(line, "Anonymous");
    parser->swapped += keyed_get(line, "Swap");
}

static uint64_t mapping_gain(const Mappings *before, const Mapping *mapping)
{
    if (before)
        ARRAY_FOREACH(item, before->items, MAPPINGS_MAX)
            if (streq(item->name, mapping->name))
                return less_by(mapping->weight, item->weight);
    return mapping->weight;
}

size_t mappings_describe(const Mappings *before, const Mappings *after, Text *out)
{
    uint64_t gains[MAPPINGS_MAX], total = 0;
    for (size_t i = 0; i < MAPPINGS_MAX; i++) {
        gains[i] = mapping_gain(before, &after->items[i]);
        total += gains[i];
    }

    size_t n_named = 0;
    for (; n_named < NAMED_MAX; n_named++) {
        size_t most = 0;
        for (size_t i = 1; i < MAPPINGS_MAX; i++)
            most = gains[i] > gains[most] ? i : most;
        if (gains[most] <= share_of(total, NAMED_SHARE_MIN))
            break;

        text_addf(out, "%s%s %s%s", n_named > 0 ? ", " : "", after->items[most].name, before ? "+" : "",
                  format_size(gains[most]).text);
        gains[most] = 0;
    }
    return n_named;
}
