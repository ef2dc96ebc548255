/* Shrinking a server's pool when memory is short, and growing it back. */
#pragma once

#include "core/types.h"

typedef struct Resize {
    uint64_t last_usec;
} Resize;

void resize_step(Governor *governor);
