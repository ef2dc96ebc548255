#include "linux/proc/mappings.h"

#include <stdio.h>

#include "linux/proc/parse.h"

#define NAMED_MAX 3
#define NAMED_SHARE_MIN PERCENT(5)

/* These slots are fixed. The others go to the largest mappings; any that do not fit count as "other". */
enum {
    SLOT_HEAP,
    SLOT_ANONYMOUS,
    SLOT_STACK,
    SLOT_OTHER,
    N_FIXED_SLOTS,
};

static const Mappings empty = { {
    [SLOT_HEAP] = { "heap", 0 },
    [SLOT_ANONYMOUS] = { "anonymous memory", 0 },
    [SLOT_STACK] = { "stack", 0 },
    [SLOT_OTHER] = { "other mappings", 0 },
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
    Mapping *lightest = &mappings->items[N_FIXED_SLOTS];
    ARRAY_FOREACH(item, mappings->items, MAPPINGS_MAX) {
        if (streq(item->name, mapping->name)) {
            item->weight += mapping->weight;
            return;
        }
        if (item > lightest && item->weight < lightest->weight)
            lightest = item;
    }

    mappings->items[SLOT_OTHER].weight += MIN(lightest->weight, mapping->weight);
    if (mapping->weight > lightest->weight)
        *lightest = *mapping;
}

void mappings_parser_init(MappingsParser *parser)
{
    *parser = (MappingsParser){ .mappings = empty };
}

const Mappings *mappings_parser_finish(MappingsParser *parser)
{
    /*
     * A file's clean pages are cache and do not count. Pss keeps pages shared after a fork from counting
     * twice.
     */
    uint64_t resident =
        parser->is_shared_memory ? parser->proportional : MIN(parser->proportional, parser->anonymous);
    parser->open.weight = resident + parser->swapped;
    if (parser->open.weight > 0)
        mappings_add(&parser->mappings, &parser->open);
    parser->proportional = parser->anonymous = parser->swapped = 0;
    return &parser->mappings;
}

/* A path that is too long loses its start, since the end says more. */
static void mapping_set_name(Mapping *mapping, const char *name)
{
    size_t length = strlen(name), max = sizeof(mapping->name) - 1;
    if (length <= max)
        string_copy(mapping->name, sizeof(mapping->name), name);
    else
        snprintf(mapping->name, sizeof(mapping->name), "...%s", name + length - (max - 3));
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
    mapping_set_name(&parser->open, *name ? name : empty.items[SLOT_ANONYMOUS].name);
}

void mappings_parser_feed(MappingsParser *parser, const char *line)
{
    char modes[5] = "";
    int name_at = 0;
    if (sscanf(line, "%*[0-9a-f]-%*[0-9a-f] %4s %*s %*s %*s %n", modes, &name_at) == 1 && name_at > 0) {
        mapping_open(parser, line + name_at, modes[3] == 's');
        return;
    }

    mappings_parser_count(parser, keyed_get(line, "Pss"), keyed_get(line, "Anonymous"),
                          keyed_get(line, "Swap"));
}

void mappings_parser_count(MappingsParser *parser, uint64_t proportional, uint64_t anonymous,
                           uint64_t swapped)
{
    parser->proportional += proportional;
    parser->anonymous += anonymous;
    parser->swapped += swapped;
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
        size_t largest = 0;
        for (size_t i = 1; i < MAPPINGS_MAX; i++)
            largest = gains[i] > gains[largest] ? i : largest;
        if (gains[largest] <= share_of(total, NAMED_SHARE_MIN))
            break;

        text_addf(out, "%s%s %s%s", n_named > 0 ? ", " : "", after->items[largest].name, before ? "+" : "",
                  format_size(gains[largest]).text);
        gains[largest] = 0;
    }
    return n_named;
}
