/* Stands in for the kernel's OOM killer, where nothing enforces the budget and workload.over_budget = kill.
 */
#pragma once

#include "core/types.h"

void overrun_step(Governor *governor);
