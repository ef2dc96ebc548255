/* The daemon's history, which docs/dev/recording-format.md describes: what its writer and reader share. */
#pragma once

#include "base/quantity.h"

#define HISTORY_DIRECTORY "/var/lib/memgov/history"
#define HISTORY_FORMAT "memgov-history"
#define HISTORY_VERSION 1

/* history.keep is spread over this many files, so that the oldest data goes without a rewrite. */
#define HISTORY_FILES 10

/* The next lines of one file, which are not on the disk yet. */
typedef struct HistoryTail {
    uint64_t file_id, offset;
    const char *data;
    size_t length;
} HistoryTail;

typedef struct HistoryLimits {
    uint64_t size, keep_usec;
} HistoryLimits;
