/* Tells runtimes and test runners their share of the budget, through the command's environment. */
#pragma once

#include "cmd/run/launch.h"

/* Adds to launch->environment, and overrides nothing. `job_size` is the most that one job took before, or 0.
 */
int runtime_variables_add(Launch *launch, uint64_t job_size, uint64_t *ret_heap);
