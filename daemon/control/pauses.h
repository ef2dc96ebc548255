/* An empty file in /run for each workload that the operator paused, so that a restart does not resume it. */
#pragma once

#include "base/macro.h"

int pause_store(const char *workload, bool paused);
bool pause_is_stored(const char *workload);
/* Removes the files of workloads whose policy file is gone. */
void pauses_prune(void);
