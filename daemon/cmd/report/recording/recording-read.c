#include "cmd/report/recording/recording-read.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define HEADER_MAX KIB(64)
#define RECORD_LINE_MAX MIB(16)

/* With these bounds, no sum over processes and no time in microseconds can overflow. */
#define BYTES_MAX (UINT64_C(1) << 46)
#define RECORDING_TIME_MAX (UINT64_C(1) << 40)

void recording_reader_done(RecordingReader *reader)
{
    text_done(&reader->line);
    json_document_done(&reader->document);
}

_printf_(2, 3) static int reader_fail(RecordingReader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->error, sizeof(reader->error), format, arguments);
    va_end(arguments);
    return -EBADMSG;
}

static int reader_refuse(RecordingReader *reader)
{
    return reader_fail(reader, "it is not a memgov recording; 'memgov run --record FILE' makes one");
}

typedef enum Need {
    OPTIONAL,
    REQUIRED,
} Need;

/* An optional number that is missing or null leaves `ret` as it is. */
static int read_number(RecordingReader *reader, const char *key, Need need, uint64_t max, uint64_t *ret)
{
    const json_t *value = json_object_get(reader->document.root, key);
    uint64_t number;

    if (!value || json_is_null(value))
        return need == OPTIONAL ? 0 : reader_fail(reader, "'%s' is missing", key);
    if (json_get_unsigned(value, NULL, &number) < 0 || number > max)
        return reader_fail(reader, "'%s' must be a whole number from 0 to %" PRIu64, key, max);
    *ret = number;
    return 0;
}

static int read_msec(RecordingReader *reader, const char *key, Need need, uint64_t *ret_usec)
{
    uint64_t msec = *ret_usec / MSEC(1);
    int r = read_number(reader, key, need, RECORDING_TIME_MAX, &msec);
    *ret_usec = MSEC(msec);
    return r;
}

static void read_string(const RecordingReader *reader, const char *key, char *to, size_t size)
{
    string_copy(to, size, json_string_or(reader->document.root, key, ""));
}

static int read_header(RecordingReader *reader)
{
    RunFacts *facts = &reader->profile->facts;
    uint64_t version = 0, seconds = 0;

    if (!streq(json_string_or(reader->document.root, "format", ""), RECORDING_FORMAT))
        return reader_refuse(reader);
    int r = read_number(reader, "version", REQUIRED, INT_MAX, &version);
    if (r < 0)
        return r;
    if (version == 0)
        return reader_refuse(reader);
    if (version > RECORDING_VERSION)
        return reader_fail(reader, "its format is version %" PRIu64 ", and this memgov reads up to %d; %s",
                           version, RECORDING_VERSION, "open it with a newer memgov");

    read_string(reader, "command", facts->command, sizeof(facts->command));
    read_string(reader, "preset", facts->preset, sizeof(facts->preset));
    read_string(reader, "unit", facts->unit, sizeof(facts->unit));
    read_string(reader, "backend", facts->backend, sizeof(facts->backend));
    facts->observing = json_is_true(json_object_get(reader->document.root, "dry_run"));
    r = read_number(reader, "time", OPTIONAL, RECORDING_TIME_MAX, &seconds);
    if (reader->profile->is_history)
        join_begin(&reader->join, reader->profile, SECONDS(seconds));
    else
        facts->wall_clock_usec = SECONDS(seconds);
    return r;
}

/* Each of these applies one item of a list, and returns -EINVAL if the item has the wrong shape. */

static int change_gone(RecordingReader *reader, pid_t pid, _unused_ const json_t *item)
{
    return profile_end_process(reader->profile, pid);
}

static int change_new(RecordingReader *reader, pid_t pid, const json_t *item)
{
    const char *name = json_string_value(json_array_get(item, 1));
    uint64_t worker = name ? json_unsigned_or(json_array_get(item, 2), NULL, UNLIMITED) : UNLIMITED;
    const char *subject = json_string_value(json_array_get(item, 3));
    if (worker > INT_MAX)
        return -EINVAL;
    if (!join_wants(&reader->join, name))
        return profile_end_process(reader->profile, pid);

    /* The instances of a template count as one program. */
    char template[PROGRAM_NAME_SIZE];
    const char *at = reader->profile->is_history && !reader->join.selection.unit ? strchr(name, '@') : NULL;
    if (at) {
        snprintf(template, sizeof(template), "%.*s%s", (int)(at + 1 - name), name, strrchr(at, '.') ?: "");
        subject = name;
    }
    return profile_name_process(reader->profile, pid, at ? template : name, subject ?: "", (pid_t)worker);
}

static int change_weight(RecordingReader *reader, pid_t pid, const json_t *item)
{
    uint64_t weight = json_unsigned_or(json_array_get(item, 1), NULL, UNLIMITED);
    return weight <= BYTES_MAX ? profile_weigh_process(reader->profile, pid, weight) : -EINVAL;
}

static int change_leak(RecordingReader *reader, pid_t pid, const json_t *item)
{
    uint64_t growth = json_unsigned_or(json_array_get(item, 1), NULL, UNLIMITED);
    uint64_t base = json_unsigned_or(json_array_get(item, 2), NULL, UNLIMITED);
    if (growth > BYTES_MAX || base > BYTES_MAX)
        return -EINVAL;
    return join_is_early(&reader->join) ? 0 : profile_mark_leak(reader->profile, pid, growth, base);
}

typedef struct ChangeList {
    const char *key, *shape;
    int (*apply)(RecordingReader *reader, pid_t pid, const json_t *item);
} ChangeList;

static int read_changes(RecordingReader *reader, const ChangeList *list)
{
    const json_t *items = json_object_get(reader->document.root, list->key), *item;
    int r = items && !json_is_array(items) ? -EINVAL : 0;
    uint64_t pid = 0;

    for (size_t i = 0; r >= 0 && (item = json_array_get(items, i)); i++) {
        pid = json_unsigned_or(json_is_array(item) ? json_array_get(item, 0) : item, NULL, UNLIMITED);
        r = pid <= INT_MAX ? list->apply(reader, (pid_t)pid, item) : -EINVAL;
        if (r == -ESRCH && reader->join.selection.unit)
            r = 0;
    }

    if (r == -EINVAL)
        return reader_fail(reader, "'%s' must be a list of %s", list->key, list->shape);
    if (r == -ESRCH)
        return reader_fail(reader, "process %" PRIu64 " was never listed as new", pid);
    if (r == -E2BIG)
        return reader_fail(reader, "more than %d processes are alive at once", PROFILE_PROCESSES_MAX);
    return r;
}

/* A history's sample holds the peaks since the one before it. */
static int read_period(RecordingReader *reader, Totals totals)
{
    uint64_t peak_usec = reader->join.line_usec - reader->join.start_usec;
    int r = read_msec(reader, "peak_ms", OPTIONAL, &peak_usec);
    if (r >= 0)
        join_add_period(&reader->join, reader->profile, totals, peak_usec);
    return r;
}

static int read_sample(RecordingReader *reader)
{
    static const ChangeList lists[] = {
        { "gone", "PIDs", change_gone },
        { "new", "[PID, NAME, WORKER]", change_new },
        { "weights", "[PID, BYTES]", change_weight },
        { "leaks", "[PID, GROWTH, BYTES]", change_leak },
    };
    Totals totals = reader->profile->last;
    if (reader->profile->is_history)
        totals.stall_usec = reader->join.stall_usec;

    int r = read_number(reader, "weight", REQUIRED, BYTES_MAX, &totals.weight);
    totals.used = totals.weight;
    if (r >= 0)
        r = read_number(reader, "used", OPTIONAL, BYTES_MAX, &totals.used);
    if (r >= 0)
        r = read_msec(reader, "stall_ms", OPTIONAL, &totals.stall_usec);
    if (r >= 0 && json_object_get(reader->document.root, "budget")) {
        totals.budget = UNLIMITED;
        r = read_number(reader, "budget", OPTIONAL, UNLIMITED - 1, &totals.budget);
    }
    for (size_t i = 0; i < ELEMENTSOF(lists) && r >= 0; i++)
        r = read_changes(reader, &lists[i]);
    if (r >= 0 && reader->profile->is_history)
        return read_period(reader, totals);
    if (r >= 0)
        profile_add_sample(reader->profile, &totals);
    return r;
}

/* Returns 0 for a line to skip: an unknown action, or one that was not asked for. */
static int read_action(RecordingReader *reader, Action *ret)
{
    const char *code = json_string_or(reader->document.root, "action", NULL);
    if (!code)
        return reader_fail(reader, "'action' is missing");
    if (join_is_early(&reader->join) ||
        !join_wants(&reader->join, json_string_or(reader->document.root, "name", "")))
        return 0;

    for (*ret = 0; *ret < N_ACTIONS; (*ret)++)
        if (streq(action_code(*ret), code))
            return 1;
    return 0;
}

static int read_count(RecordingReader *reader)
{
    Action action = 0;
    uint64_t n = 0;

    int r = read_action(reader, &action);
    if (r <= 0)
        return r;
    r = read_number(reader, "n", REQUIRED, UINT32_MAX, &n);
    if (r >= 0)
        profile_count_events(reader->profile, action, n);
    return r;
}

static int read_event(RecordingReader *reader)
{
    ProfileEvent event = { 0 };
    uint64_t pid = 0;

    int r = read_action(reader, &event.action);
    if (r <= 0)
        return r;

    r = read_number(reader, "pid", OPTIONAL, INT_MAX, &pid);
    if (r >= 0)
        r = read_number(reader, "bytes", OPTIONAL, UNLIMITED - 1, &event.bytes);
    if (r >= 0)
        r = read_number(reader, "limit", OPTIONAL, UNLIMITED - 1, &event.limit);
    if (r < 0)
        return r;

    event.pid = (pid_t)pid;
    read_string(reader, "reason", event.reason, sizeof(event.reason));
    read_string(reader, "name", event.name, sizeof(event.name));
    profile_add_event(reader->profile, &event);
    return 0;
}

static int read_end(RecordingReader *reader)
{
    uint64_t status = 0;
    int r = read_number(reader, "status", REQUIRED, UINT8_MAX, &status);
    if (r < 0)
        return r;

    reader->profile->status = (int)status;
    reader->profile->complete = true;
    return read_msec(reader, "stall_ms", OPTIONAL, &reader->profile->last.stall_usec);
}

static int read_document(RecordingReader *reader)
{
    static const struct {
        const char *type;
        int (*read)(RecordingReader *reader);
    } kinds[] = {
        { "sample", read_sample }, { "event", read_event }, { "count", read_count }, { "end", read_end }
    };

    if (reader->n_lines == 0 ||
        (reader->profile->is_history && json_object_get(reader->document.root, "format")))
        return read_header(reader);
    if (reader->profile->complete)
        return reader_fail(reader, "there is more after the end; a file holds one run");

    const char *type = json_string_or(reader->document.root, "type", NULL);
    if (!type)
        return reader_fail(reader, "'type' is missing");

    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds))
        if (streq(kind->type, type)) {
            uint64_t usec = 0;
            int r = read_msec(reader, "ms", REQUIRED, &usec);
            if (r < 0)
                return r;
            join_advance(&reader->join, reader->profile, usec);
            return kind->read(reader);
        }
    return 0;
}

static int reader_take_line(RecordingReader *reader, bool may_be_cut)
{
    const JsonDocument *document = &reader->document;

    int r = json_parse(&reader->document, text_string(&reader->line), reader->line.length);
    if (r == -EINVAL && reader->n_lines == 0)
        return reader_refuse(reader);
    if (r == -EINVAL && may_be_cut)
        return 0;
    if (r == -EINVAL)
        return reader_fail(reader, "it is not JSON at column %zu: %s", document->column, document->fault);
    if (r >= 0)
        r = read_document(reader);
    if (r < 0)
        return r;

    reader->n_lines++;
    text_clear(&reader->line);
    return 0;
}

int recording_reader_feed(RecordingReader *reader, const char *data, size_t n)
{
    while (n > 0) {
        const char *newline = memchr(data, '\n', n);
        size_t length = newline ? (size_t)(newline - data) : n;

        if (reader->n_lines == 0 && reader->line.length + length > HEADER_MAX)
            return reader_refuse(reader);
        if (reader->line.length + length > RECORD_LINE_MAX)
            return reader_fail(reader, "the line is longer than %s", format_size(RECORD_LINE_MAX).text);
        text_add_bytes(&reader->line, data, length);
        if (reader->line.cut)
            return -ENOMEM;
        if (!newline)
            break;

        int r = reader_take_line(reader, false);
        if (r < 0)
            return r;
        data += length + 1;
        n -= length + 1;
    }
    return 0;
}

int recording_reader_finish(RecordingReader *reader)
{
    int r = reader->line.length > 0 ? reader_take_line(reader, true) : 0;
    if (r < 0)
        return r;
    if (reader->n_lines == 0)
        return reader_fail(reader, "it is empty");

    profile_finish(reader->profile);
    return 0;
}
