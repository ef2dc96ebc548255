#include "cmd/report/history/history-write.h"

#include "base/json.h"
#include "base/list.h"

/* Shares of history.size that are spent in history.keep. The rest is for the oldest file, and for restarts.
 */
#define SAMPLES_SHARE 0.6
#define EVENTS_SHARE 0.2
#define SAMPLE_CREDIT_MAX KIB(16)
#define EVENT_CREDIT_MAX KIB(64)

/* Periods and the waits between two writes start short, so that a young daemon has something to show. */
#define PERIOD_MIN_USEC SECONDS(1)
#define PERIOD_USUAL_USEC MINUTES(5)
#define PERIODS_IN_AGE 16
#define STORE_MIN_USEC MINUTES(1)
#define STORE_USUAL_USEC HOURS(1)

/* The daemon's memory is locked. From the first size the backlog is due; from the second it takes no more. */
#define BACKLOG_DUE KIB(12)
#define BACKLOG_MAX KIB(24)

/* A smaller difference between the clocks is not worth a new recording. */
#define CLOCK_JUMP_USEC MINUTES(1)

void history_writer_init(HistoryWriter *writer, HistoryLimits limits, uint64_t file_id, Clocks now)
{
    *writer = (HistoryWriter){
        .limits = limits,
        .now = now,
        .start_usec = now.usec,
        .period_end_usec = now.usec + PERIOD_MIN_USEC,
        .sample_credit = SAMPLE_CREDIT_MAX,
        .event_credit = EVENT_CREDIT_MAX,
        .file_id = file_id,
        .file_start_usec = now.usec,
        .store_usec = now.usec + STORE_MIN_USEC,
    };
}

void history_writer_done(HistoryWriter *writer)
{
    text_done(&writer->backlog);
}

void history_writer_advance(HistoryWriter *writer, Clocks now)
{
    double earned = (double)writer->limits.size * (double)less_by(now.usec, writer->now.usec) /
                    (double)writer->limits.keep_usec;

    writer->sample_credit = MIN(writer->sample_credit + earned * SAMPLES_SHARE, SAMPLE_CREDIT_MAX);
    writer->event_credit = MIN(writer->event_credit + earned * EVENTS_SHARE, EVENT_CREDIT_MAX);
    writer->now = now;
}

/* The new recording starts where the open period does. */
static void recording_restart(const HistoryWriter *writer, WorkloadHistory *workload)
{
    const Policy *policy = workload->governor->policy;
    RunFacts *facts = &workload->facts;

    recording_writer_done(&workload->writer);
    workload->writer = (RecordingWriter){ 0 };
    workload->begun = false;
    workload->stall_usec = 0;
    workload->start_usec = workload->period_usec;

    string_copy(facts->command, sizeof(facts->command), policy->name);
    string_copy(facts->preset, sizeof(facts->preset), policy->workload.preset ?: "");
    string_copy(facts->unit, sizeof(facts->unit), policy->match.pool ?: "");
    facts->observing = governor_observes(workload->governor);
    facts->wall_clock_usec = less_by(writer->now.wall_usec, writer->now.usec - workload->start_usec);
}

static void write_file_header(const HistoryWriter *writer, Text *out)
{
    if (writer->n_stored > 0 || out->length > 0)
        return;

    json_object_begin(out, NULL);
    json_add_string(out, "format", HISTORY_FORMAT);
    json_add_unsigned(out, "version", HISTORY_VERSION);
    json_object_end(out);
    text_add(out, "\n");
}

/* What must come before a line of this workload. */
static void write_lead(const HistoryWriter *writer, const WorkloadHistory *workload, bool must_name,
                       Text *out)
{
    write_file_header(writer, out);
    if (must_name) {
        json_object_begin(out, NULL);
        json_add_string(out, "workload", workload->facts.command);
        json_object_end(out);
        text_add(out, "\n");
    }
    if (!workload->begun)
        recording_write_header(out, &workload->facts);
}

/* Pays for what the backlog gained beyond `length`. Takes it back if memory ran out on the way. */
static bool backlog_commit(HistoryWriter *writer, WorkloadHistory *workload, size_t length, bool is_whole,
                           double *credit)
{
    Text *backlog = &writer->backlog;
    if (backlog->cut || !is_whole) {
        backlog->cut = false;
        backlog->length = length;
        return false;
    }

    *credit -= (double)(backlog->length - length);
    writer->latest = workload;
    workload->begun = true;
    return true;
}

/* Returns the array that the sample points to, or NULL. */
static RecordedProcess *period_write(const HistoryWriter *writer, WorkloadHistory *workload, bool must_name,
                                     Text *out, RecordedSample *ret)
{
    uint64_t usec = writer->now.usec - workload->start_usec;
    _cleanup_free_ RecordedProcess *processes =
        calloc(workload->workers.n_slots + 1, sizeof(RecordedProcess));
    if (!processes)
        return NULL;

    worker_peaks_list(&workload->workers, processes);
    *ret = (RecordedSample){
        { usec, workload->weight, workload->used, workload->governor->sample.budget, workload->stall_usec },
        processes,
        workload->workers.n_slots,
        .is_period = true,
        .peak_usec = less_by(workload->peak_usec, workload->start_usec),
    };
    write_lead(writer, workload, must_name, out);
    for (Action action = 0; action < N_ACTIONS; action++)
        if (workload->n_unlisted[action] > 0)
            recording_write_count(out, usec, action, workload->n_unlisted[action]);
    return recording_write_sample(&workload->writer, out, ret) > 0 ? TAKE_PTR(processes) : NULL;
}

static void period_end(HistoryWriter *writer, WorkloadHistory *workload)
{
    const Sample *present = &workload->governor->sample;
    size_t length = writer->backlog.length;
    RecordedSample sample;

    _cleanup_free_ RecordedProcess *processes =
        period_write(writer, workload, writer->latest != workload, &writer->backlog, &sample);
    if (!backlog_commit(writer, workload, length, processes, &writer->sample_credit))
        return;

    recording_writer_commit(&workload->writer, &sample);
    worker_peaks_reset(&workload->workers, workload->governor);
    memset(workload->n_unlisted, 0, sizeof(workload->n_unlisted));
    workload->period_usec = workload->peak_usec = writer->now.usec;
    workload->weight = present->weight;
    workload->used = present->used;

    uint64_t expected_usec = workload->facts.wall_clock_usec + writer->now.usec - workload->start_usec;
    if (distance(expected_usec, writer->now.wall_usec) > CLOCK_JUMP_USEC)
        recording_restart(writer, workload);
}

static bool writer_has_room(const HistoryWriter *writer)
{
    return writer->backlog.length < BACKLOG_MAX;
}

static void workload_follow_policy(HistoryWriter *writer, WorkloadHistory *workload)
{
    const Policy *policy = workload->governor->policy;
    if (workload->facts.observing == governor_observes(workload->governor) &&
        strncmp(workload->facts.preset, policy->workload.preset ?: "", sizeof(workload->facts.preset) - 1) ==
            0)
        return;

    period_end(writer, workload);
    recording_restart(writer, workload);
}

void history_add_workload(HistoryWriter *writer, WorkloadHistory *workload, const Governor *governor)
{
    *workload = (WorkloadHistory){ .governor = governor, .period_usec = writer->now.usec };
    LIST_PREPEND(writer->workloads, workload);
    recording_restart(writer, workload);
}

void history_remove_workload(HistoryWriter *writer, WorkloadHistory *workload)
{
    if (!writer->failing || writer_has_room(writer))
        period_end(writer, workload);
    if (writer->latest == workload)
        writer->latest = NULL;
    LIST_REMOVE(writer->workloads, workload);
    recording_writer_done(&workload->writer);
    worker_peaks_done(&workload->workers);
}

void history_add_step(HistoryWriter *writer, WorkloadHistory *workload)
{
    const Sample *sample = &workload->governor->sample;

    workload_follow_policy(writer, workload);
    if (sample->weight + sample->spike > workload->weight) {
        workload->weight = sample->weight + sample->spike;
        workload->peak_usec = writer->now.usec;
    }
    workload->used = MAX(workload->used, sample->used + sample->spike);
    if (workload->workers.step_usec > 0)
        workload->stall_usec += less_by(sample->stall_usec, workload->stall_total_usec);
    workload->stall_total_usec = sample->stall_usec;
    worker_peaks_update(&workload->workers, workload->governor);

    if (writer->now.usec < writer->period_end_usec || writer->sample_credit <= 0 || !writer_has_room(writer))
        return;
    LIST_FOREACH(each, writer->workloads)
        period_end(writer, each);
    uint64_t age_usec = writer->now.usec - writer->start_usec;
    writer->period_end_usec =
        writer->now.usec + CLAMP(age_usec / PERIODS_IN_AGE, PERIOD_MIN_USEC, PERIOD_USUAL_USEC);
}

/* Half of the credit is kept for the events that lose work or name a leak. */
static bool event_is_listed(const HistoryWriter *writer, const Decision *decision)
{
    bool is_grave =
        decision->action == ACTION_OOM || decision->action == ACTION_KILL || decision->action == ACTION_LEAK;
    return !decision->routine && writer_has_room(writer) &&
           writer->event_credit > (is_grave ? 0 : EVENT_CREDIT_MAX / 2.0);
}

void history_add_event(HistoryWriter *writer, WorkloadHistory *workload, const Decision *decision)
{
    workload_follow_policy(writer, workload);

    size_t length = writer->backlog.length;
    if (event_is_listed(writer, decision)) {
        char name[PROGRAM_NAME_SIZE];
        Decision named = *decision;
        if (decision->name) {
            const char *whole =
                decision->worker && decision->worker->unit ? decision->worker->unit : decision->name;
            string_copy(name, MIN(sizeof(name), recorded_name_length(whole) + 1), whole);
            named.name = name;
        }
        write_lead(writer, workload, writer->latest != workload, &writer->backlog);
        recording_write_event(&writer->backlog, writer->now.usec - workload->start_usec, &named);
        if (backlog_commit(writer, workload, length, true, &writer->event_credit))
            return;
    }
    workload->n_unlisted[decision->action] += workload->n_unlisted[decision->action] < UINT32_MAX;
}

bool history_writer_is_due(const HistoryWriter *writer)
{
    return writer->backlog.length > 0 && (writer->now.usec >= writer->store_usec ||
                                          (writer->backlog.length >= BACKLOG_DUE && !writer->failing));
}

HistoryTail history_writer_tail(const HistoryWriter *writer)
{
    return (HistoryTail){ writer->file_id, writer->n_stored, writer->backlog.data, writer->backlog.length };
}

/* Each file can be read without those before it. */
static void file_begin(HistoryWriter *writer)
{
    text_done(&writer->backlog);
    writer->file_id++;
    writer->file_start_usec = writer->now.usec;
    writer->n_stored = 0;
    writer->latest = NULL;
    LIST_FOREACH(workload, writer->workloads)
        recording_restart(writer, workload);
}

void history_writer_stored(HistoryWriter *writer, size_t length, int result)
{
    Text *backlog = &writer->backlog;
    uint64_t age_usec = writer->now.usec - writer->start_usec;

    writer->failing = result < 0 && result != -ESTALE;
    writer->store_usec =
        writer->now.usec + (result < 0 ? STORE_MIN_USEC : CLAMP(age_usec, STORE_MIN_USEC, STORE_USUAL_USEC));
    if (result == -ESTALE)
        file_begin(writer);
    if (result < 0)
        return;

    writer->n_stored += length;
    backlog->length -= length;
    memmove(backlog->data, backlog->data + length, backlog->length);
    if (backlog->length > 0)
        return;

    text_done(backlog);
    if (writer->n_stored >= writer->limits.size / HISTORY_FILES ||
        writer->now.usec - writer->file_start_usec >= writer->limits.keep_usec / HISTORY_FILES)
        file_begin(writer);
}

void history_writer_preview(HistoryWriter *writer, Text *out)
{
    if (writer->backlog.length > 0)
        text_add_bytes(out, writer->backlog.data, writer->backlog.length);
    LIST_FOREACH(workload, writer->workloads) {
        RecordedSample sample;
        _cleanup_free_ RecordedProcess *processes = period_write(writer, workload, true, out, &sample);
        out->cut |= !processes;
    }
}
