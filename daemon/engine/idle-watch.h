/* `recycle.busy = connections`: watches a worker's sockets on a thread, and steps the moment that it is idle.
 */
#pragma once

#include "engine/source.h"

/* Starts watching the workers that have want.connections. */
void idle_watches_step(Workload *workload);
void idle_watch_forget(Member *member);
