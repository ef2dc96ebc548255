/* Removes a workload's cgroups without holding up the event loop. Those still in use are tried again. */
#pragma once

#include "engine/engine.h"

/* The limits are lifted at once. Building the same subtree again cancels the rest. */
void dismantle_start(Engine *engine, const char *top);

/* For when the event loop has ended: waits a while for those that are left. */
void dismantles_finish(Engine *engine);
