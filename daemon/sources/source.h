/* Gives each of the daemon's workloads the source that its [match] calls for. */
#pragma once

#include "engine/workload.h"

int source_attach(Workload *workload);
/* Whether a running source can pass from one policy to the other, since both select the same workers. */
bool source_can_continue(const Policy *a, const Policy *b);

/* After a reload: updates every source, and undoes what an earlier daemon left that none takes over. */
void sources_reloaded(Engine *engine);
/* With no daemon running: gives units their own MemoryMax= back. Logs its own errors. */
int sources_release_units(void);
