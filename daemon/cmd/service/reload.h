/* The daemon's workloads, kept in line with the policy files. */
#pragma once

#include "engine/workload.h"

/* Starts, changes and ends workloads. One whose file is broken keeps its last good policy. */
void workloads_reload(Engine *engine);
