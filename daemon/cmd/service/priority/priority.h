/* workload.tell_kernel: turns a workload's priority into oom_score_adj and memory.low. */
#pragma once

#include "engine/workload.h"

/* Call it after the policies have changed. What it sets is restored when a workload is freed. */
void priorities_configure(Engine *engine);
