/* workload.swap: a swap area that lasts as long as the command of `run`. */
#pragma once

#include "cmd/run/launch.h"

/* Does nothing unless the policy asks for swap. It logs its own errors. */
int temp_swap_attach(Launch *launch);
