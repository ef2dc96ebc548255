/* Keeps one copy of each string, however many use it. A zeroed pool is empty. */
#pragma once

#include "base/map.h"

typedef struct StringPool {
    NameMap entries;
} StringPool;

/* Gives back `copy`, and returns the pool's copy of `string`, or NULL if there is no memory for it. */
const char *string_pool_replace(StringPool *pool, const char *copy, const char *string);
/* Gives back a copy; NULL and "" need not be one. A pool that has got everything back holds no memory. */
void string_pool_remove(StringPool *pool, const char *copy);
