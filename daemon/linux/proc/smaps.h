/* Reading /proc/PID/smaps, which takes the process's memory lock: call it on an errand. */
#pragma once

#include <sys/types.h>

#include "linux/proc/mappings.h"

/* Feeds the process's mappings to the parser. Another user's are -EACCES, unless the caller is root. */
int smaps_read(pid_t pid, MappingsParser *parser);
