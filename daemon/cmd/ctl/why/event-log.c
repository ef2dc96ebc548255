#include "cmd/ctl/why/event-log.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/json.h"
#include "base/strv.h"
#include "control/protocol.h"

void event_log_done(EventLog *log)
{
    ARRAY_FOREACH(record, log->records, log->n_records)
        free(*record);
    free(log->records);
    *log = (EventLog){ 0 };
}

/* `considered` lists the candidates not chosen, as "PID (NAME) SIZE: REASON", separated by "; ". */
static bool candidates_include(const char *considered, const char *target)
{
    for (const char *at = considered; *at; at += strspn(at, "; ")) {
        size_t n = strcspn(at, ";");
        char candidate[TARGET_MAX + 32], *name = candidate;
        string_copy(candidate, MIN(n + 1, sizeof(candidate)), at);
        const char *pid = strsep(&name, " (");
        if (name && *name++ == '(' && (streq(pid, target) || target_is_unit(target, strsep(&name, ")"))))
            return true;
        at += n;
    }
    return false;
}

static bool record_has_pid(const json_t *record, int64_t pid)
{
    const json_t *pids = json_object_get(record, "pids"), *item;
    for (size_t i = 0; (item = json_array_get(pids, i)); i++)
        if (json_signed_or(item, NULL, 0) == pid)
            return true;
    return json_signed_or(record, "pid", 0) == pid || json_signed_or(record, "replacement", 0) == pid;
}

bool event_log_wants(const EventLog *log, const json_t *record)
{
    const char *target = log->target;
    if (json_seconds_or(record, "time", 0) < log->since_usec)
        return false;
    return !*target || streq(json_string_or(record, "workload", ""), target) ||
           target_is_unit(target, json_string_or(record, "unit", NULL)) ||
           streq(json_string_or(record, "container", ""), target) ||
           (target_pid(target) > 0 && record_has_pid(record, target_pid(target))) ||
           candidates_include(json_string_or(record, "considered", ""), target);
}

/* Escapes or drops the control characters that JSON allows, which a terminal would act on. */
static void json_add_escaped(Text *out, const char *json)
{
    while (*json) {
        uint32_t character = 0;
        size_t n = MAX(utf8_decode(json, &character), 1);
        if (character_is_printable(character))
            text_add_bytes(out, json, n);
        else if (character >= ' ')
            text_addf(out, "\\u%04" PRIx32, character);
        json += n;
    }
}

int event_log_add(EventLog *log, const char *line)
{
    _cleanup_(text_done) Text record = { 0 };
    json_add_escaped(&record, line);
    if (record.cut || ARRAY_RESERVE(log->records, log->capacity, log->n_records + 1) < 0)
        return -ENOMEM;
    log->records[log->n_records++] = TAKE_PTR(record.data);
    return 0;
}

void event_log_trim(EventLog *log)
{
    size_t n_over = (size_t)less_by(log->n_records, log->n_max);
    if (n_over == 0)
        return;

    ARRAY_FOREACH(record, log->records, n_over)
        free(*record);
    log->n_records -= n_over;
    log->has_more = true;
    memmove(log->records, log->records + n_over, log->n_records * sizeof(char *));
}

int event_log_extend(EventLog *log, const EventLog *later)
{
    int r = 0;
    ARRAY_FOREACH(record, later->records, later->n_records) {
        bool known = false;
        ARRAY_FOREACH(old, log->records, log->n_records)
            known |= streq(*old, *record);
        if (!known && r == 0)
            r = event_log_add(log, *record);
    }
    event_log_trim(log);
    return r;
}

void event_log_reverse(EventLog *log)
{
    for (size_t i = 0; i < log->n_records / 2; i++) {
        char **mirror = &log->records[log->n_records - 1 - i], *record = log->records[i];
        log->records[i] = *mirror;
        *mirror = record;
    }
}

void journal_field_to_json(char *field, Text *out)
{
    static char *const numbers[] = { "pid",       "bytes",        "limit", "amount",      "*_usec",
                                     "*_percent", "from",         "to",    "replacement", "used",
                                     "budget",    "*_per_minute", NULL };
    char *value = field, *key = strsep(&value, "=");
    if (!value || (!startswith(key, "MEMGOV_") && !streq(key, "MESSAGE")))
        return;

    key += streq(key, "MESSAGE") ? 0 : strlen("MEMGOV_");
    for (char *p = key; *p; p++)
        *p = (char)tolower((unsigned char)*p);

    if (strv_match(numbers, key)) {
        json_add_signed(out, key, strtoll(value, NULL, 10));
    } else if (streq(key, "dry_run")) {
        json_add_bool(out, key, streq(value, "1"));
    } else if (streq(key, "pids")) {
        json_array_begin(out, key);
        for (const char *pid; (pid = strsep(&value, " ")) && *pid;)
            json_add_signed(out, NULL, strtoll(pid, NULL, 10));
        json_array_end(out);
    } else if (!streq(key, "time") && !streq(key, "uid")) { /* trust only journald for these */
        json_add_string(out, key, value);
    }
}

void event_log_write_json(const EventLog *log, Text *out)
{
    json_array_begin(out, "events");
    ARRAY_FOREACH(record, log->records, log->n_records)
        text_addf(out, "%s%s", record == log->records ? "" : ",", *record);
    json_array_end(out);
    json_add_bool(out, "more", log->has_more);
}
