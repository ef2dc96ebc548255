/* All that `run` needs for jobs: remembered peaks, `memgov job`, and a jobserver if the policy has one. */
#pragma once

#include "cmd/run/launch.h"

/* It logs its own errors. */
int jobs_attach(Launch *launch);
