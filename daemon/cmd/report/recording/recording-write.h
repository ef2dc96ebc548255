/*
 * Writes a recording, line by line. A sample holds only what changed since the last one that was kept,
 * and fewer samples are kept as the run gets longer, but a new peak is always kept.
 */
#pragma once

#include "base/text.h"
#include "cmd/report/recording/recording.h"
#include "core/decision.h"

typedef struct RecordedProcess {
    pid_t pid;
    pid_t worker; /* 0 for none */
    const char *name;
    uint64_t weight;
    const char *subject;             /* the file that it works on; NULL or "" if that is not recorded */
    uint64_t leak_growth, leak_base; /* bytes a minute, or 0 if it does not leak; its weight before that */
} RecordedProcess;

typedef struct RecordedSample {
    Totals totals;
    const RecordedProcess *processes;
    size_t n_processes; /* at most PROFILE_PROCESSES_MAX */
    bool is_period;     /* it holds the peaks since the last sample, and is always written */
    uint64_t peak_usec; /* of a period */
} RecordedSample;

/* The state that the lines stored so far describe. Start from zeroes. */
typedef struct RecordingWriter {
    Map known;
    Totals totals;
    uint64_t peak;
    uint64_t round;
    bool started;
} RecordingWriter;

void recording_writer_done(RecordingWriter *writer);

void recording_write_header(Text *out, const RunFacts *facts);
void recording_write_event(Text *out, uint64_t usec, const Decision *decision);
/* Stands for `n` events that are not listed. */
void recording_write_count(Text *out, uint64_t usec, Action action, uint64_t n);
void recording_write_end(Text *out, const Totals *totals, int status);

/* Returns 1 after adding a line, 0 when too little has changed, or -ENOMEM. */
int recording_write_sample(RecordingWriter *writer, Text *out, const RecordedSample *sample);

/* Call this once the sample's line is stored. Otherwise the next line repeats its changes. */
void recording_writer_commit(RecordingWriter *writer, const RecordedSample *sample);

/* A worker's name goes on with arguments, or a title, which are recorded only on request. */
static inline size_t recorded_name_length(const char *name)
{
    size_t length = strcspn(name, " ");
    return length - (length > 1 && name[length - 1] == ':');
}
