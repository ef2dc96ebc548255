/*
 * Notices OOM kills and thrashing on the proc back end, from the counters of the cgroup that memgov runs in.
 * The cgroup back end has counters for each worker, and reads them in sources/tree/backend-cgroup.c.
 */
#pragma once

#include "sources/tree/tree.h"

typedef struct OomWatch OomWatch;

int oom_watch_new(const Tree *tree, OomWatch **ret);
void oom_watch_free(OomWatch *watch);

/* Logs new kills, and adds the cgroup's page cache and refaults to the workload's sample. */
void oom_watch_sample(OomWatch *watch);
void oom_watch_process_gone(OomWatch *watch, const Process *process);
/* Logs the kills that are still unexplained, now that the command's exit status is known. */
void oom_watch_finish(OomWatch *watch, int status);
