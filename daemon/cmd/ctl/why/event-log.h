/* What happened to a workload, unit or PID: the records about it, in the JSON of --events. */
#pragma once

#include "base/json-read.h"
#include "base/text-layout.h"

/* Set the first three; the rest starts zeroed. */
typedef struct Story {
    const char *target; /* "" for everything */
    uint64_t since_usec;
    uint64_t n_most;

    char **records; /* oldest first */
    size_t n_records, capacity;
    bool has_more; /* there are older ones */
} Story;

void story_done(Story *story);

/* Whether a record names the target: as its subject, as a replacement, or as one that was passed over. */
bool story_wants(const Story *story, const Json *record);
/* Takes a line that is known to be JSON. */
int story_add(Story *story, const char *line);
/* Keeps the last n_most. */
void story_trim(Story *story);
/* Adds the records of a later reading that it lacks, and trims. */
int story_extend(Story *story, const Story *later);
void story_reverse(Story *story);

/* Adds a journal field, "MEMGOV_KEY=VALUE" or "MESSAGE=VALUE", to an open object as --events would hold it.
 */
void journal_field_to_json(char *field, Text *out);

/* Adds the members "events" and "more" to an open object. */
void story_write_json(const Story *story, Text *out);
void story_show(const Story *story, Page *page);
