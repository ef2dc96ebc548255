#include "cmd/report/history/history-read.h"

#include <sys/stat.h>

#include "base/json.h"
#include "cmd/report/history/history-text.h"
#include "cmd/report/recording/recording-read.h"
#include "linux/file.h"
#include "linux/log.h"

/* Each takes a profile's memory. */
#define WORKLOADS_MAX 4096

typedef struct WorkloadReader {
    RecordingReader reader;
    const HistoryPart *damaged; /* the rest of its lines in this file build on one that is lost */
    char name[];
} WorkloadReader;

typedef struct Reading {
    const HistoryQuery *query;
    HistoryText text;
    Selection selection;
    char workload[PROGRAM_NAME_SIZE]; /* the only one to read, or "" */
    char unit[PROGRAM_NAME_SIZE + sizeof(".service")];
    NameMap readers;
} Reading;

const char *history_span_parse(const char *value, void *field)
{
    uint64_t *usec = field;
    return is_bare_number(value) || time_parse(value, usec) < 0 || *usec == 0
               ? "a time with its unit, such as 12h or 7d"
               : NULL;
}

bool operand_is_recording(const char *operand, const HistoryQuery *query)
{
    struct stat status;
    if (streq(operand, "-") || strchr(operand, '/'))
        return true;
    return !history_query_is_set(query) && stat(operand, &status) == 0 && !S_ISDIR(status.st_mode);
}

void profiles_done(Profiles *profiles)
{
    ARRAY_FOREACH(profile, profiles->items, profiles->n)
        profile_freep(profile);
    free(profiles->items);
}

static void reading_done(Reading *reading)
{
    MAP_FOREACH(entry, &reading->readers.map) {
        WorkloadReader *workload = entry->value;
        profile_freep(&workload->reader.profile);
        recording_reader_done(&workload->reader);
    }
    map_free_values(&reading->readers.map);
    history_text_done(&reading->text);
}

static uint64_t query_span(const HistoryQuery *query)
{
    return query->span_usec ?: HISTORY_SINCE_DEFAULT_USEC;
}

static int reading_open(Reading *reading)
{
    uint64_t now = wall_clock_usec();
    reading->selection.since_usec = less_by(now, query_span(reading->query));

    int r = history_text_load(&reading->text, reading->query->directory, reading->selection.since_usec);
    reading->selection.now_usec = wall_clock_usec();
    if (r == -EACCES)
        log_error("only root may read the history in %s; try again with sudo", reading->text.directory);
    else if (r < 0)
        log_errno(r, "cannot read the history in %s", reading->text.directory);
    return r;
}

static WorkloadReader *reader_get(Reading *reading, const char *name)
{
    WorkloadReader *known = name_map_get(&reading->readers, name);
    if (known || reading->readers.map.n >= WORKLOADS_MAX)
        return known;

    size_t size = strlen(name) + 1;
    _cleanup_free_ WorkloadReader *workload = calloc(1, sizeof(WorkloadReader) + size);
    _cleanup_(profile_freep) Profile *profile = profile_new();
    if (!workload || !profile ||
        name_map_put(&reading->readers, memcpy(workload->name, name, size), workload) < 0)
        return NULL;

    profile->is_history = true;
    profile->is_part = reading->selection.unit;
    workload->reader =
        (RecordingReader){ .profile = TAKE_PTR(profile), .join.selection = reading->selection };
    return TAKE_PTR(workload);
}

static int line_read(Reading *reading, const HistoryLine *line)
{
    WorkloadReader *workload = reader_get(reading, line->workload);
    if (!workload)
        return -ENOMEM;
    if (workload->damaged == line->part)
        return 0;

    RecordingReader *reader = &workload->reader;
    int r = recording_reader_feed(reader, line->data, line->length);
    if (r != -EBADMSG)
        return r;

    log_error("%s/%s:%zu: %s; the rest of %s in this file is left out", reading->text.directory,
              line->part->name.text, line->number, reader->error, workload->name);
    workload->damaged = line->part;
    text_clear(&reader->line);
    return 0;
}

/* Takes the profiles that have a sample in the time that was asked for. */
static int reading_run(Reading *reading, Profiles *ret)
{
    ARRAY_FOREACH(part, reading->text.parts, reading->text.n_parts)
        for (HistoryLine line = { .part = part }; history_line_next(&line);) {
            int r = !*reading->workload || streq(reading->workload, line.workload) ? line_read(reading, &line)
                                                                                   : 0;
            if (r < 0)
                return log_errno(r, "cannot read the history");
        }

    ret->items = calloc(reading->readers.map.n + 1, sizeof(Profile *));
    if (!ret->items)
        return log_errno(-ENOMEM, "cannot read the history");
    MAP_FOREACH(entry, &reading->readers.map) {
        RecordingReader *reader = &((WorkloadReader *)entry->value)->reader;
        if (reader->profile->columns[reader->profile->n_columns - 1].sampled ||
            reader->profile->recorded_usec > 0) {
            profile_finish(reader->profile);
            ret->items[ret->n++] = TAKE_PTR(reader->profile);
        }
    }
    return 0;
}

static bool line_has(const HistoryLine *line, const Text *words)
{
    return memmem(line->data, line->length, words->data, words->length);
}

/* Selects the last workload that had the unit as its pool, or else as one of its workers. */
static bool reading_select_unit(Reading *reading, const char *name, const char *suffix)
{
    Text pool = TEXT_FIXED(8 * PROGRAM_NAME_SIZE), worker = TEXT_FIXED(8 * PROGRAM_NAME_SIZE);
    snprintf(reading->unit, sizeof(reading->unit), "%s%s", name, suffix);
    json_add_string(&pool, "unit", reading->unit);
    json_add_string(&worker, NULL, reading->unit);
    text_add(&worker, ",");

    for (size_t i = reading->text.n_parts; i-- > 0 && !*reading->workload;)
        for (HistoryLine line = { .part = &reading->text.parts[i] }; history_line_next(&line);) {
            bool is_sample = startswith(line.data, "{\"type\":\"sample\",");
            if (line_has(&line, is_sample ? &worker : &pool)) {
                string_copy(reading->workload, sizeof(reading->workload), line.workload);
                reading->selection.unit = is_sample ? reading->unit : NULL;
            }
        }
    return *reading->workload;
}

static bool reading_select(Reading *reading, const char *name)
{
    ARRAY_FOREACH(part, reading->text.parts, reading->text.n_parts)
        for (HistoryLine line = { .part = part }; history_line_next(&line);)
            if (streq(line.workload, name)) {
                string_copy(reading->workload, sizeof(reading->workload), name);
                return true;
            }
    return *name && strlen(name) < PROGRAM_NAME_SIZE &&
           (reading_select_unit(reading, name, ".service") || reading_select_unit(reading, name, ""));
}

static int reading_fail_empty(const Reading *reading, const char *name)
{
    const HistoryText *text = &reading->text;
    ShortText span = format_time(query_span(reading->query));
    bool is_empty = text->n_skipped == 0;
    ARRAY_FOREACH(part, text->parts, text->n_parts)
        is_empty = is_empty && part->text.length == 0;

    if (name && !*reading->workload)
        log_error("cannot open %s: %s, and the last %s of the history have no such workload or unit%s", name,
                  strerror(ENOENT), span.text, is_empty ? "" : "; 'memgov report' lists the workloads");
    else if (!is_empty)
        log_error("the history has nothing%s%s in the last %s; a longer --since may reach it",
                  name ? " on " : "", name ?: "", span.text);
    if (is_empty)
        log_error("there is no history in %s; the daemon keeps one once it has a policy, unless history.size "
                  "is off",
                  text->directory);
    return -ENODATA;
}

int history_load(const HistoryQuery *query, const char *name, Profile **ret)
{
    _cleanup_(reading_done) Reading reading = { .query = query };
    _cleanup_(profiles_done) Profiles profiles = { 0 };

    int r = reading_open(&reading);
    if (r == -EACCES)
        log_error("nor is there a recording called %s here", name);
    if (r >= 0 && reading_select(&reading, name))
        r = reading_run(&reading, &profiles);
    if (r < 0 || profiles.n == 0)
        return r < 0 ? r : reading_fail_empty(&reading, name);

    *ret = TAKE_PTR(profiles.items[0]);
    if (reading.selection.unit)
        string_copy((*ret)->facts.command, sizeof((*ret)->facts.command), reading.unit);
    return 0;
}

int history_load_all(const HistoryQuery *query, Profiles *ret)
{
    _cleanup_(reading_done) Reading reading = { .query = query };

    int r = reading_open(&reading);
    if (r >= 0)
        r = reading_run(&reading, ret);
    return r >= 0 && ret->n == 0 ? reading_fail_empty(&reading, NULL) : r;
}
