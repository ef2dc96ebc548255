#include "linux/proc/mappings.h"

#include <stdio.h>

#include "unit/test.h"

static void mapping_feed(MappingsParser *parser, const char *modes, const char *name, unsigned pss_mib,
                         unsigned anonymous_mib, unsigned swap_mib)
{
    char line[256];
    snprintf(line, sizeof(line), "7f00a000-7f10a000 %s 00000000 00:01 77      %s", modes, name);
    mappings_parser_feed(parser, line);

    const struct {
        const char *key;
        unsigned mib;
    } fields[] = {
        { "Size", 999 },          { "Pss", pss_mib },   { "Pss_Dirty", 999 }, { "Anonymous", anonymous_mib },
        { "AnonHugePages", 999 }, { "Swap", swap_mib }, { "SwapPss", 999 },
    };
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        snprintf(line, sizeof(line), "%s:    %u kB", field->key, field->mib * 1024);
        mappings_parser_feed(parser, line);
    }
    mappings_parser_feed(parser, "VmFlags: rd wr mr mw me ac");
}

static void description_check(const Mappings *before, MappingsParser *parser, const char *expected)
{
    Text text = TEXT_FIXED(256);
    mappings_describe(before, mappings_parser_finish(parser), &text);
    CU_ASSERT_STRING_EQUAL(text_string(&text), expected);
}

TEST(weight_counts_swap_and_shared_memory_but_no_cache)
{
    MappingsParser parser;
    mappings_parser_init(&parser);
    mapping_feed(&parser, "rw-p", "", 10, 10, 0);
    mapping_feed(&parser, "r--s", "/srv/index.db", 500, 0, 0);
    mapping_feed(&parser, "rw-s", "/dev/shm/a cache", 40, 0, 0);
    mapping_feed(&parser, "rw-p", "[heap]", 15, 15, 35);
    mapping_feed(&parser, "rw-p", "", 20, 40, 0);
    description_check(NULL, &parser, "heap 50 MiB, /dev/shm/a cache 40 MiB, anonymous memory 30 MiB");
}

TEST(what_grew_is_named_rather_than_what_is_large)
{
    MappingsParser before, after;
    mappings_parser_init(&before);
    mapping_feed(&before, "rw-p", "", 900, 900, 0);
    mapping_feed(&before, "rw-p", "[heap]", 10, 10, 0);
    description_check(mappings_parser_finish(&before), &before, "");

    mappings_parser_init(&after);
    mapping_feed(&after, "rw-p", "", 901, 901, 0);
    mapping_feed(&after, "rw-p", "[heap]", 70, 70, 0);
    mapping_feed(&after, "rw-s", "/SYSV00000001 (deleted)", 10, 0, 0);
    mapping_feed(&after, "rw-s", "/SYSV00000002 (deleted)", 10, 0, 0);
    description_check(&before.mappings, &after, "heap +60 MiB, System V shared memory +20 MiB");
}

TEST(many_names_lose_no_weight_and_hide_no_large_one)
{
    MappingsParser parser;
    mappings_parser_init(&parser);
    for (unsigned i = 0; i < 105; i++) {
        char name[32];
        snprintf(name, sizeof(name), "/dev/shm/%u", i);
        mapping_feed(&parser, "rw-s", name, 1, 0, 0);
    }
    mapping_feed(&parser, "rw-p", "/opt/a/path/that/is/a/good/deal/longer/than/there/is/room/for/libbig.so",
                 50, 50, 0);
    description_check(
        NULL, &parser,
        "other mappings 100 MiB, .../a/good/deal/longer/than/there/is/room/for/libbig.so 50 MiB");
}
