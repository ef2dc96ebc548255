/* Forward declarations that let the core's headers refer to each other. */
#pragma once

#include <sys/types.h>

#include "base/quantity.h"

typedef struct Governor Governor;
typedef struct Worker Worker;

#define WORKER_NAME_SIZE 64
