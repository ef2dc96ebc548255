/* Parses a recording, fed in chunks of any size, and sums it up in a Profile. */
#pragma once

#include "base/json-get.h"
#include "base/text.h"
#include "cmd/report/recording/recording-join.h"
#include "cmd/report/recording/recording.h"

/* Start from { .profile = profile_new() }. */
typedef struct RecordingReader {
    Profile *profile;
    JsonDocument document;
    Text line;        /* the current line, as far as it has been fed */
    uint64_t n_lines; /* valid lines so far */
    char error[160];  /* what is wrong with the current line, after -EBADMSG */

    /* With profile->is_history, each header begins another recording, which is joined to the last. */
    Join join;
} RecordingReader;

void recording_reader_done(RecordingReader *reader);
int recording_reader_feed(RecordingReader *reader, const char *data, size_t n);

/* Finishes the profile. A last line that was cut short is left out. */
int recording_reader_finish(RecordingReader *reader);
