/* [match] pool: follows a service, and governs its processes for as long as it runs. */
#pragma once

#include "engine/workload.h"

/* Becomes the workload's source. */
int pool_attach(Workload *workload);
