/* What the looks at one worker's mappings have shown. */
#pragma once

#include "linux/proc/mappings.h"

typedef struct SmapsHistory {
    Mappings first;
    uint64_t first_usec; /* 0 until a look has succeeded */
    uint64_t scan_usec;  /* when the last one began */
    char finding[256];   /* for a record's detail, or "" */
} SmapsHistory;

/* Takes what the last look saw. */
void history_update(SmapsHistory *history, const Mappings *mappings);
