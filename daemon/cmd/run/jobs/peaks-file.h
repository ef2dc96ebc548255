/* Where the peaks of jobs are kept: $XDG_CACHE_HOME/memgov/peaks. Failures are described in `fault`. */
#pragma once

#include "cmd/run/jobs/peaks.h"

/* The key of a command that runs in the current directory. */
uint64_t peaks_key_here(char *const *command);

/* Returns -ENOENT, and "", for a user with no home, and for root in another's. */
int peaks_file_path(char *ret, size_t size);
/* A file that does not exist is empty. */
int peaks_file_read(const char *path, Peaks *ret, Text *fault);
/* Adds to what the file holds by now, since other runs share it. A damaged one is replaced. */
int peaks_file_update(const char *path, const Peaks *learned, Text *fault);
