/* Loads a recording of `memgov run --record` from a file or a pipe. */
#pragma once

#include "cmd/report/recording/profile.h"

/* "-" is standard input. Logs its own errors, as "FILE:LINE: CAUSE". */
int recording_load(const char *path, Profile **ret);
