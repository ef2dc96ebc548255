/* Looks at the mappings of workers that may leak, so that their records can say which ones grew. */
#pragma once

#include "engine/workload.h"

int smaps_scanner_attach(Workload *workload);
