/* A note in /run for each workload whose cgroups the daemon built, so that they are found after its death. */
#pragma once

#include "system/cgroup.h"

#define RUNTIME_DIRECTORY "/run/memgov"

int mark_write(const char *workload, const char *top);
void mark_remove(const char *workload);

/* Calls the visitor, which may remove the mark, for each. */
int marks_visit(void (*visit)(const char *workload, const char *top, void *userdata), void *userdata);
