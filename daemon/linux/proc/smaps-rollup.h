/* What a process has in common with others, from /proc/PID/smaps_rollup or smaps. */
#pragma once

#include "base/macro.h"

typedef struct SmapsRollup {
    uint64_t anonymous_in_common; /* anonymous pages that another process maps too */
    uint64_t swapped_in_common;   /* what of its swap the others that map it account for */
    uint64_t shared_part;         /* its proportional part of the shared memory that it maps, or UNLIMITED */
} SmapsRollup;

/* Starts zeroed. */
typedef struct SmapsRollupParser {
    uint64_t anonymous, own, common, swapped, swapped_part, shared_part;
    bool has_shared_part;
} SmapsRollupParser;

void smaps_rollup_parser_feed(SmapsRollupParser *parser, const char *line);
SmapsRollup smaps_rollup_parser_finish(const SmapsRollupParser *parser);
