/* `match.pid_file`: the process that the file names is the leader, and its children are the workers. */
#pragma once

#include "engine/workload.h"

int pid_file_pool_attach(Workload *workload);
