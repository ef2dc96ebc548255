/*
 * Reads /proc/PID/smaps, or the pagemap of a process so large that smaps would pause it. Both take the
 * process's mmap lock and can block, so use the thread pool.
 */
#pragma once

#include <sys/types.h>

#include "linux/proc/mappings.h"

/* Feeds the process's mappings to the parser. Returns -EACCES for another user's process, unless root. */
int smaps_read(pid_t pid, MappingsParser *parser);
