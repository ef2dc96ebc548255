#include "base/string-pool.h"

typedef struct Entry {
    size_t n_users;
    char string[];
} Entry;

static const char *string_pool_add(StringPool *pool, const char *string)
{
    if (!string[0])
        return "";

    Entry *entry = name_map_get(&pool->entries, string);
    if (!entry) {
        size_t size = strlen(string) + 1;
        entry = calloc(1, sizeof(Entry) + size);
        if (!entry || name_map_put(&pool->entries, memcpy(entry->string, string, size), entry) < 0) {
            free(entry);
            return NULL;
        }
    }
    entry->n_users++;
    return entry->string;
}

void string_pool_remove(StringPool *pool, const char *copy)
{
    Entry *entry = copy && copy[0] ? CONTAINER_OF(copy, Entry, string) : NULL;
    if (!entry || --entry->n_users > 0)
        return;

    name_map_remove(&pool->entries, copy);
    free(entry);
    if (pool->entries.map.n == 0)
        map_done(&pool->entries.map);
}

const char *string_pool_replace(StringPool *pool, const char *copy, const char *string)
{
    const char *new_copy = string_pool_add(pool, string);
    string_pool_remove(pool, copy);
    return new_copy;
}
