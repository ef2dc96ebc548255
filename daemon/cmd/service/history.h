/* Keeps the history of the daemon's workloads. All that touches the disk runs on a thread. */
#pragma once

#include "cmd/report/history/history-write.h"
#include "engine/workload.h"

/* A zeroed History is off. */
typedef struct History {
    Engine *engine; /* NULL while it is off */
    HistoryWriter writer;
    bool is_storing;
} History;

/* Starts, changes or ends it, and takes in new workloads. Call it whenever policies have been loaded. */
void history_configure(History *history, Engine *engine, const HostConfig *config);
/* Writes what is left, and runs the event loop for a few seconds at most until that is done. */
void history_finish(History *history);

/* Adds to a reply what is not on the disk yet. */
void history_add_tail(void *userdata, Text *reply);
