#include "cmd/report/recording/recording-write.h"

#include "base/json.h"

/* Smaller changes are left out until they add up. */
#define CHANGE_MIN KIB(64)
#define CHANGE_SHARE (PERCENT(1) / 2)
/* Even an idle run gets a line this often, so that a truncated recording shows how long the run lasted. */
#define INTERVAL_MAX_USEC SECONDS(30)

typedef struct KnownProcess {
    bool named; /* a stored line lists it as new */
    uint64_t identity, weight, peak;
    uint64_t round; /* when it was last seen */
} KnownProcess;

void recording_writer_done(RecordingWriter *writer)
{
    map_free_values(&writer->known);
}

static void line_begin(Text *out, const char *type, uint64_t usec)
{
    json_object_begin(out, NULL);
    json_add_string(out, "type", type);
    json_add_unsigned(out, "ms", usec / MSEC(1));
}

static void line_end(Text *out)
{
    json_object_end(out);
    text_add(out, "\n");
}

void recording_write_header(Text *out, const RunFacts *facts)
{
    json_object_begin(out, NULL);
    json_add_string(out, "format", RECORDING_FORMAT);
    json_add_unsigned(out, "version", RECORDING_VERSION);
    json_add_string(out, "memgov", MEMGOV_VERSION);
    json_add_unsigned(out, "time", facts->wall_clock_usec / SECONDS(1));
    json_add_string(out, "command", facts->command);
    if (*facts->preset)
        json_add_string(out, "preset", facts->preset);
    if (*facts->unit)
        json_add_string(out, "unit", facts->unit);
    json_add_string(out, "backend", facts->backend);
    if (facts->observing)
        json_add_bool(out, "dry_run", true);
    line_end(out);
}

/* The event's message and detail are left out: they can quote a command line or a hook's output. */
void recording_write_event(Text *out, uint64_t usec, const Decision *decision)
{
    line_begin(out, "event", usec);
    json_add_string(out, "action", action_code(decision->action));
    json_add_string(out, "reason", reason_code(decision->reason));
    if (decision->pid > 0)
        json_add_signed(out, "pid", decision->pid);
    if (decision->name)
        json_add_string(out, "name", decision->name);
    if (decision->bytes > 0)
        json_add_unsigned(out, "bytes", decision->bytes);
    if (decision->limit > 0)
        json_add_unsigned(out, "limit", decision->limit);
    line_end(out);
}

void recording_write_count(Text *out, uint64_t usec, Action action, uint64_t n)
{
    line_begin(out, "count", usec);
    json_add_string(out, "action", action_code(action));
    json_add_unsigned(out, "n", n);
    line_end(out);
}

void recording_write_end(Text *out, const Totals *totals, int status)
{
    line_begin(out, "end", totals->usec);
    json_add_unsigned(out, "stall_ms", totals->stall_usec / MSEC(1));
    json_add_signed(out, "status", status);
    line_end(out);
}

static bool size_changed(uint64_t before, uint64_t now)
{
    return distance(before, now) >= MAX(CHANGE_MIN, share_of(before, CHANGE_SHARE));
}

static uint64_t process_identity(const RecordedProcess *process)
{
    uint64_t names = hash_string(process->name) ^ hash_string(process->subject ?: "");
    return hash_bytes(names, &process->worker, sizeof(process->worker));
}

static KnownProcess *writer_known(const RecordingWriter *writer, const RecordedProcess *process)
{
    return map_get(&writer->known, (uint64_t)process->pid);
}

static bool process_is_new(const RecordedProcess *process, const KnownProcess *known)
{
    return !known->named || known->identity != process_identity(process);
}

static bool process_changed(const RecordedProcess *process, const KnownProcess *known)
{
    return process_is_new(process, known) || size_changed(known->weight, process->weight);
}

static bool entry_is_gone(const RecordingWriter *writer, const MapEntry *entry)
{
    return entry->value && ((const KnownProcess *)entry->value)->round != writer->round;
}

/* Marks the processes as seen. Allocates here, so that recording_writer_commit() cannot fail. */
static int writer_mark_seen(RecordingWriter *writer, const RecordedSample *sample)
{
    writer->round++;
    ARRAY_FOREACH(process, sample->processes, sample->n_processes) {
        if (!writer_known(writer, process)) {
            _cleanup_free_ KnownProcess *known = calloc(1, sizeof(KnownProcess));
            if (!known || map_put(&writer->known, (uint64_t)process->pid, known) < 0)
                return -ENOMEM;
            TAKE_PTR(known);
        }
        writer_known(writer, process)->round = writer->round;
    }
    return 0;
}

static bool writer_wants(const RecordingWriter *writer, const RecordedSample *sample)
{
    const Totals *before = &writer->totals, *now = &sample->totals;
    uint64_t interval_usec = less_by(now->usec, before->usec);

    if (!writer->started || sample->is_period || interval_usec >= INTERVAL_MAX_USEC ||
        now->budget != before->budget || now->weight >= writer->peak + CHANGE_MIN ||
        writer->known.n > sample->n_processes ||
        distance(now->weight, before->weight) > MAX(CHANGE_MIN, writer->peak / 4))
        return true;

    bool changed = size_changed(before->weight, now->weight) || size_changed(before->used, now->used);
    ARRAY_FOREACH(process, sample->processes, sample->n_processes) {
        const KnownProcess *known = writer_known(writer, process);
        if (process_is_new(process, known) ||
            (process->weight > known->peak && size_changed(known->peak, process->weight)))
            return true;
        changed = changed || process_changed(process, known);
    }
    /* Other changes are written at most once per column of the report's timeline. */
    return changed && interval_usec >= now->usec / TIMELINE_COLUMNS;
}

/* Begins the next item of a list that is left out when empty. */
static void list_next(Text *out, const char *key, size_t *n)
{
    if ((*n)++ == 0)
        json_array_begin(out, key);
}

static void list_end(Text *out, size_t n)
{
    if (n > 0)
        json_array_end(out);
}

static void write_gone(RecordingWriter *writer, Text *out)
{
    size_t n = 0;
    ARRAY_FOREACH(entry, writer->known.entries, writer->known.capacity)
        if (entry_is_gone(writer, entry) && ((const KnownProcess *)entry->value)->named) {
            list_next(out, "gone", &n);
            json_add_unsigned(out, NULL, entry->key.number);
        }
    list_end(out, n);
}

static void write_new(const RecordingWriter *writer, Text *out, const RecordedSample *sample)
{
    size_t n = 0;
    ARRAY_FOREACH(process, sample->processes, sample->n_processes)
        if (process_is_new(process, writer_known(writer, process))) {
            list_next(out, "new", &n);
            json_array_begin(out, NULL);
            json_add_signed(out, NULL, process->pid);
            json_add_string(out, NULL, process->name);
            json_add_signed(out, NULL, process->worker);
            if (process->subject && *process->subject)
                json_add_string(out, NULL, process->subject);
            json_array_end(out);
        }
    list_end(out, n);
}

static void write_weights(const RecordingWriter *writer, Text *out, const RecordedSample *sample)
{
    size_t n = 0;
    ARRAY_FOREACH(process, sample->processes, sample->n_processes)
        if (process_changed(process, writer_known(writer, process))) {
            list_next(out, "weights", &n);
            json_array_begin(out, NULL);
            json_add_signed(out, NULL, process->pid);
            json_add_unsigned(out, NULL, process->weight);
            json_array_end(out);
        }
    list_end(out, n);
}

static void write_leaks(Text *out, const RecordedSample *sample)
{
    size_t n = 0;
    ARRAY_FOREACH(process, sample->processes, sample->n_processes)
        if (process->leak_growth > 0) {
            list_next(out, "leaks", &n);
            json_array_begin(out, NULL);
            json_add_signed(out, NULL, process->pid);
            json_add_unsigned(out, NULL, process->leak_growth);
            json_add_unsigned(out, NULL, process->leak_base);
            json_array_end(out);
        }
    list_end(out, n);
}

int recording_write_sample(RecordingWriter *writer, Text *out, const RecordedSample *sample)
{
    const Totals *totals = &sample->totals;

    int r = writer_mark_seen(writer, sample);
    if (r < 0 || !writer_wants(writer, sample))
        return r;

    line_begin(out, "sample", totals->usec);
    json_add_unsigned(out, "weight", totals->weight);
    if (totals->used != totals->weight)
        json_add_unsigned(out, "used", totals->used);
    if (!writer->started || totals->budget != writer->totals.budget)
        json_add_unsigned(out, "budget", totals->budget);
    if (totals->stall_usec / MSEC(1) != writer->totals.stall_usec / MSEC(1))
        json_add_unsigned(out, "stall_ms", totals->stall_usec / MSEC(1));
    if (sample->is_period && totals->weight > writer->totals.weight)
        json_add_unsigned(out, "peak_ms", sample->peak_usec / MSEC(1));
    write_gone(writer, out);
    write_new(writer, out, sample);
    write_weights(writer, out, sample);
    write_leaks(out, sample);
    line_end(out);
    return out->cut ? -ENOMEM : 1;
}

void recording_writer_commit(RecordingWriter *writer, const RecordedSample *sample)
{
    writer->started = true;
    writer->totals = sample->totals;
    writer->peak = MAX(writer->peak, sample->totals.weight);

    ARRAY_FOREACH(process, sample->processes, sample->n_processes) {
        KnownProcess *known = writer_known(writer, process);
        if (!process_changed(process, known))
            continue;

        known->peak = process_is_new(process, known) ? process->weight : MAX(known->peak, process->weight);
        known->named = true;
        known->identity = process_identity(process);
        known->weight = process->weight;
    }

    /* A removal may move another entry into the same place. */
    ARRAY_FOREACH(entry, writer->known.entries, writer->known.capacity)
        while (entry_is_gone(writer, entry)) {
            void *known = entry->value;
            map_remove(&writer->known, entry->key.number);
            free(known);
        }
}
