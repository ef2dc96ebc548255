/* Gives each of the daemon's workloads the source that its [match] calls for. */
#pragma once

#include "engine/state-file.h"
#include "engine/workload.h"

int source_attach(Workload *workload);
/* Whether a running source can pass from one policy to the other, since both select the same workers. */
bool source_can_continue(const Policy *a, const Policy *b);

/* After a reload: updates every source, and undoes what an earlier daemon left that none takes over. */
void sources_reloaded(Engine *engine);

/* Raises a unit's MemoryLow= through systemd, and gives it its own back. */
void sources_protect_unit(Workload *workload, const char *unit, uint64_t bytes);
void sources_unprotect_unit(Workload *workload, const char *unit);
/* The same for all that an earlier daemon left. */
void sources_unprotect_leftovers(Engine *engine);

/* With no daemon running: gives units their own setting back. Logs its own errors. */
int sources_release_units(UnitLimit limit);
