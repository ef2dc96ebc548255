/* The limits that Node and the JVM set on their own heaps. It does no I/O. */
#pragma once

#include "base/quantity.h"

typedef enum Runtime {
    RUNTIME_NONE,
    RUNTIME_NODE,
    RUNTIME_JVM,
} Runtime;

Runtime runtime_of(const char *program);

/* The limit that the last such option in a command line or a variable sets, or 0. */
uint64_t heap_limit_parse(Runtime runtime, const char *options, uint64_t memory);
/* The limit without any option, on a host or in a container of this size. */
uint64_t heap_limit_default(Runtime runtime, uint64_t memory);
