/* Kernel files whose numbers have no keys, only places: statm, loadavg, mm_stat and cgroup.procs. */
#pragma once

#include "base/macro.h"

/* Takes the number that the next word starts with, or 0, and moves past the word. False at the end. */
bool column_next(const char **at, uint64_t *ret);
/* Counts from 0. One that is missing is 0. */
uint64_t column_get(const char *text, size_t index);
