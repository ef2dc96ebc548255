/* Looks at the mappings of workers that may leak, so that their records can say which ones grew. */
#pragma once

#include "engine/workload.h"

int inspector_attach(Workload *workload);
