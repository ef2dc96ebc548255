/* `run --record`: writes each process's weight and each event to a file, for `memgov report`. */
#pragma once

#include "cmd/run/launch.h"

typedef struct Recorder Recorder;

/* The workload owns the recorder. Logs its own errors. */
int recorder_attach(Launch *launch, const char *path, bool with_subjects, Recorder **ret);
/* Writes the last line. `missed` is the weight of a process at a peak that no sample saw, or 0. */
void recorder_finish(Recorder *recorder, int status, uint64_t missed);
