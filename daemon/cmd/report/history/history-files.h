/* The files of the history. Each call blocks on the disk. */
#pragma once

#include "cmd/report/history/history.h"

typedef struct HistoryFile {
    uint64_t number, id; /* files are numbered, since their dates would trust the clock */
    uint64_t size, disk_size, modified_usec;
} HistoryFile;

typedef struct HistoryFileName {
    char text[64];
} HistoryFileName;

HistoryFileName history_file_name(const HistoryFile *file);

/* Oldest first. Other files in the directory are left out. */
int history_files_list(int dir_fd, HistoryFile **ret, size_t *ret_n);

/*
 * Writes and syncs the tail, and removes the files that are past the limits. It may be repeated after a
 * failure. -ESTALE: the file has been removed or cut, so the tail no longer continues it.
 */
int history_files_append(const char *directory, const HistoryTail *tail, HistoryLimits limits,
                         uint64_t wall_usec);
