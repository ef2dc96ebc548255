/* Sums /proc/PID/smaps by kind of mapping into a fixed-size table, to show where a worker's memory is. */
#pragma once

#include "base/quantity.h"
#include "base/text.h"

#define MAPPINGS_MAX 10
#define MAPPING_NAME_SIZE 56

/* All the mappings of one kind or name. */
typedef struct Mapping {
    char name[MAPPING_NAME_SIZE];
    uint64_t weight;
} Mapping;

typedef struct Mappings {
    Mapping items[MAPPINGS_MAX];
} Mappings;

typedef struct MappingsParser {
    Mappings mappings;

    /* The mapping whose lines are being read. */
    Mapping open;
    uint64_t proportional, anonymous, swapped;
    bool is_shared_memory;
} MappingsParser;

void mappings_parser_init(MappingsParser *parser);
/* Takes the lines of any number of processes, without their newlines. */
void mappings_parser_feed(MappingsParser *parser, const char *line);
/* In place of the lines of smaps that follow a mapping's first. */
void mappings_parser_count(MappingsParser *parser, uint64_t proportional, uint64_t anonymous,
                           uint64_t swapped);
const Mappings *mappings_parser_finish(MappingsParser *parser);

/*
 * Appends the mappings that grew most, as in "heap +96 MiB, /dev/shm/cache +12 MiB". If `before` is NULL,
 * appends the largest, without plus signs. Returns how many it named.
 */
size_t mappings_describe(const Mappings *before, const Mappings *after, Text *out);
