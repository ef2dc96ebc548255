/* A file in /run for each workload that the operator paused, so that a restart changes nothing about it. */
#pragma once

#include "core/governor.h"

int pause_store(const char *workload, const Governor *governor);
int pause_remove(const char *workload);
/* Returns whether the workload is paused. */
bool pause_load(const char *workload, PausedLimits *ret);
/* Removes the files of workloads whose policy file is gone. */
void pauses_prune(void);
