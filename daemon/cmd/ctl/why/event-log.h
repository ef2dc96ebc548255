/* The past events about one workload, unit or PID, each kept as a line of JSON as --events writes it. */
#pragma once

#include "base/json-get.h"
#include "base/text-layout.h"

/* Set the first three; the rest starts zeroed. */
typedef struct EventLog {
    const char *target; /* "" for everything */
    uint64_t since_usec;
    uint64_t n_max;

    char **records; /* oldest first */
    size_t n_records, capacity;
    bool has_more; /* older records were left out */
} EventLog;

void event_log_done(EventLog *log);

/* Whether a record names the target: as its subject, as a replacement, or as a candidate not chosen. */
bool event_log_wants(const EventLog *log, const json_t *record);
/* Takes a line that is known to be JSON. */
int event_log_add(EventLog *log, const char *line);
/* Keeps only the newest n_max records. */
void event_log_trim(EventLog *log);
/* Adds the records of `later` that `log` lacks, and trims. */
int event_log_extend(EventLog *log, const EventLog *later);
void event_log_reverse(EventLog *log);

/* Adds a journal field, "MEMGOV_KEY=VALUE" or "MESSAGE=VALUE", to an open object as --events would. */
void journal_field_to_json(char *field, Text *out);

/* Adds the members "events" and "more" to an open object. */
void event_log_write_json(const EventLog *log, Text *out);
void event_log_show(const EventLog *log, TextLayout *layout);
