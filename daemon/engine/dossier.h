/* What the looks at one worker's mappings have shown. */
#pragma once

#include "linux/proc/mappings.h"

typedef struct Dossier {
    Mappings first;
    uint64_t first_usec; /* 0 until a look has succeeded */
    uint64_t look_usec;  /* when the last one began */
    char finding[256];   /* for a record's detail, or "" */
} Dossier;

/* Takes what the last look saw. */
void dossier_update(Dossier *dossier, const Mappings *mappings);
