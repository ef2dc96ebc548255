/* Carries out ACTION_RECLAIM, and has the kernel spare the workers that the core favours. */
#pragma once

#include "engine/workload.h"

int reclaimer_attach(Workload *workload);
