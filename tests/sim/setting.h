/* A count from the environment, with which a make target runs a larger case of a test. */
#pragma once

#include "unit/test.h"

static inline uint64_t setting(const char *name, uint64_t value)
{
    const char *text = getenv(name);
    CU_ASSERT(!text || count_parse(text, &value) == 0);
    return value;
}
