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
    const char *subject; /* the file that it works on; NULL or "" if that is not recorded */
} RecordedProcess;

typedef struct RecordedSample {
    Totals totals;
    const RecordedProcess *processes;
    size_t n_processes; /* at most PROFILE_PROCESSES_MAX */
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
void recording_write_end(Text *out, const Totals *totals, int status);

/* Returns 1 after adding a line, 0 when too little has changed, or -ENOMEM. */
int recording_write_sample(RecordingWriter *writer, Text *out, const RecordedSample *sample);

/* Call this once the sample's line is stored. Otherwise the next line repeats its changes. */
void recording_writer_commit(RecordingWriter *writer, const RecordedSample *sample);
