/* `match.command` and `match.user`: each process that matches is a worker, with its descendants. */
#pragma once

#include "engine/workload.h"

int adopt_attach(Workload *workload);
