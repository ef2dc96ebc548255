/* The words that the text and the page share. Names are added as they are: the caller makes them safe. */
#pragma once

#include "base/text.h"
#include "cmd/report/comparison.h"

/* Room for any of the sentences below. */
#define REPORT_SENTENCE_SIZE 512

#define PROGRAM_CELLS 7
#define UNATTRIBUTED_NAME "(no process)"

/* Finer than format_size(), so that two peaks can be told apart and a column adds up: "1,336 MiB". */
ShortText format_mebibytes(uint64_t bytes);
/* A moment of the run: "0:07.2", "1:02:03". */
ShortText format_clock(uint64_t usec);

typedef struct ProgramRow {
    ShortText cells[PROGRAM_CELLS];
} ProgramRow;

extern const char *const program_headings[PROGRAM_CELLS];
ProgramRow program_row(const Profile *profile, const Program *program);
/* False when it is too little to show. */
bool unattributed_row(const Profile *profile, ProgramRow *ret);

void describe_run(Text *out, const Profile *profile);
void describe_stall(Text *out, const Profile *profile);
void describe_actions(Text *out, const Profile *profile);
void describe_event(Text *out, const ProfileEvent *event);
void describe_outcome(Text *out, const Comparison *comparison);
/* The lines that explain the outcome. False past the last. */
bool describe_finding(Text *out, const Comparison *comparison, size_t index);
