/*
 * Writes a recording, line by line. A sample holds only what changed since the last one that was kept,
 * and samples thin out as the run ages, but never at the cost of a peak.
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
} RecordedProcess;

typedef struct RecordedSample {
    Totals totals;
    const RecordedProcess *processes;
    size_t n_processes; /* at most PROFILE_PROCESSES_MAX */
} RecordedSample;

/* What a reader knows by now. A zeroed one is at the start of a recording. */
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

/* Returns 1 after adding a line, 0 when the snapshot is not worth one, or -ENOMEM. */
int recording_write_sample(RecordingWriter *writer, Text *out, const RecordedSample *snapshot);

/* Says that this snapshot's line was stored. If it was dropped instead, the next one makes up for it. */
void recording_writer_commit(RecordingWriter *writer, const RecordedSample *snapshot);
