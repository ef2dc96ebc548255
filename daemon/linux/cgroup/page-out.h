/* Moving a cgroup's anonymous and shared memory to swap. */
#pragma once

#include <stdatomic.h>

#include "base/quantity.h"

/* It takes Linux 5.19, and the right to write there. Returns 1 or 0, or -ENOENT when the group is gone. */
int page_out_probe(const char *cgroup);

/* Blocks until that much has left RAM, no more will, or `cancelled` is set. `ret` is how much did. */
int page_out(const char *cgroup, uint64_t bytes, const atomic_bool *cancelled, uint64_t *ret);
