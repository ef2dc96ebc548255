/* Sentences and table cells for the text, Markdown and HTML reports. The caller must escape them. */
#pragma once

#include "base/text.h"
#include "cmd/report/comparison.h"

/* Room for any of the sentences below. */
#define REPORT_SENTENCE_SIZE 1024

#define PROGRAMS_SHOWN 20
#define JOBS_SHOWN 10
#define EVENTS_SHOWN 10
#define LEAKERS_SHOWN 3
#define PROGRAM_CELLS 7
#define UNATTRIBUTED_NAME "(no process)"

/* Finer than format_size(), so that two peaks can be told apart and a column adds up: "1,336 MiB". */
ShortText format_mebibytes(uint64_t bytes);
/* A moment of the run: "0:07.2", "1:02:03". */
ShortText format_clock(uint64_t usec);

/* The same, but in a history as a local date and time. */
ShortText format_moment(const Profile *profile, uint64_t usec);

typedef struct ProgramRow {
    ShortText cells[PROGRAM_CELLS];
} ProgramRow;

extern const char *const program_headings[PROGRAM_CELLS];
ProgramRow program_row(const Profile *profile, const Program *program);
/* The row for memory that no process accounts for. False if that is under 1% of the peak. */
bool unattributed_row(const Profile *profile, ProgramRow *ret);

/* How many of the heaviest processes to list: none, unless the recording says what they worked on. */
size_t jobs_count_named(const Profile *profile);
void describe_job(Text *out, const Profile *profile, const ProcessPeak *process);

void describe_run(Text *out, const Profile *profile);
void describe_stall(Text *out, const Profile *profile);
void describe_actions(Text *out, const Profile *profile);
void describe_leaks(Text *out, const Profile *profile);

/* The summary of a run, up to a line with no label. A line for which nothing is added is left out. */
typedef struct SummaryLine {
    const char *label;
    void (*describe)(Text *out, const Profile *profile);
} SummaryLine;

extern const SummaryLine summary_lines[];

/* The events that a short report lists: the first of a run, or the latest of a history. */
size_t events_shown(const Profile *profile, const ProfileEvent **ret);
void describe_event(Text *out, const Profile *profile, const ProfileEvent *event);
void describe_outcome(Text *out, const Comparison *comparison);
/* Adds sentence number `index` of those that explain the outcome. False if there are no more. */
bool describe_finding(Text *out, const Comparison *comparison, size_t index);
