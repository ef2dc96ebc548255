/* The lines of the history, from its files and from the daemon's memory. */
#pragma once

#include "base/text.h"
#include "cmd/report/history/history-files.h"

/* One file, up to its last whole line. */
typedef struct HistoryPart {
    HistoryFileName name;
    Text text;
} HistoryPart;

typedef struct HistoryText {
    const char *directory;
    HistoryPart *parts; /* oldest first */
    size_t n_parts;
    size_t n_skipped; /* files that end before the time that was asked for */
} HistoryText;

/* With a `directory`, the daemon is not asked. A missing one is empty. Logs only the files that it skips. */
int history_text_load(HistoryText *history, const char *directory, uint64_t since_usec);
void history_text_done(HistoryText *history);

/* Start from { .part = ... }. */
typedef struct HistoryLine {
    const HistoryPart *part;
    const char *data; /* with its newline */
    size_t length, number;
    char workload[128]; /* whose recording the line is part of */
} HistoryLine;

/* Moves to the next line of any recording. */
bool history_line_next(HistoryLine *line);
