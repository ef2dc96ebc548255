/* Notices that a Node or Java process has died at its own heap limit, which the kernel knows nothing of. */
#pragma once

#include "cmd/run/runtimes/heap-limit.h"
#include "cmd/run/summary/diagnosis.h"
#include "sources/tree/tree.h"

typedef struct HeapWatch {
    const Tree *tree;
    uint64_t told; /* the limit that memgov gave the runtimes, or 0 */
    Map processes; /* by PID: those that run such a runtime */

    /* The last that ended at its limit, and not by a plain success. */
    Victim victim;
    Runtime runtime;
    uint64_t limit;
    bool has_status, was_command;
    int status; /* as wait() gives it */
} HeapWatch;

void heap_watch_sample(HeapWatch *watch);
void heap_watch_process_gone(HeapWatch *watch, const Process *process);
/* What explains a command that ended in this way, if anything does. `missed` is a peak that no sample saw. */
HeapDeath heap_watch_finish(HeapWatch *watch, int wait_status, uint64_t missed);
void heap_watch_done(HeapWatch *watch);
