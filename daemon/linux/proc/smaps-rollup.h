/* Parses /proc/PID/smaps_rollup (or smaps) to find how much memory a process shares or has freed. */
#pragma once

#include "base/macro.h"

typedef struct SmapsRollup {
    uint64_t anonymous;
    uint64_t lazy;                /* those of them that were freed with MADV_FREE, and not written since */
    uint64_t anonymous_in_common; /* anonymous pages that another process maps too */
    uint64_t swapped_in_common;   /* Swap minus SwapPss: the part that counts for other processes */
    uint64_t shared_part;         /* Pss_Shmem, or UNLIMITED if the kernel does not report it */
} SmapsRollup;

/* Must be zeroed before use. */
typedef struct SmapsRollupParser {
    uint64_t anonymous, lazy, own, common, swapped, swapped_part, shared_part;
    bool has_shared_part;
} SmapsRollupParser;

void smaps_rollup_parser_feed(SmapsRollupParser *parser, const char *line);
SmapsRollup smaps_rollup_parser_finish(const SmapsRollupParser *parser);
