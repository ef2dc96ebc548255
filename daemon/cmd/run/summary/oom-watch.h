/* On the proc back end, learns of OOM kills and of thrashing from the cgroup that encloses the run. */
#pragma once

#include "cmd/run/launch.h"

/* Attach it after the features that want to hear of a kill before they finish. */
int oom_watch_attach(Launch *launch);
