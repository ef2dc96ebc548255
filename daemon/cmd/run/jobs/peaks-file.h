/* Loads and saves the peak memory of past jobs in $XDG_CACHE_HOME/memgov/peaks. Errors go to `fault`. */
#pragma once

#include "cmd/run/jobs/peaks.h"

/* The key of a command that runs in the current directory. */
uint64_t peaks_key_here(char *const *command);

/* Returns -ENOENT and "" if the user has no home, or if root would write in another user's directory. */
int peaks_file_path(char *ret, size_t size);
/* A missing file counts as empty. */
int peaks_file_read(const char *path, Peaks *ret, Text *fault);
/* Reads the file again and merges `learned` into it, since other runs share it. Replaces a damaged file. */
int peaks_file_update(const char *path, const Peaks *learned, Text *fault);
