/* A hash table from numbers to pointers. A zeroed Map is empty. */
#pragma once

#include "base/macro.h"

typedef struct MapEntry {
    uint64_t key;
    void *value; /* NULL in a free entry */
} MapEntry;

typedef struct Map {
    MapEntry *entries;
    size_t n, capacity;
} Map;

void map_done(Map *map);
void map_free_values(Map *map); /* free() on each value, and then map_done() */
void *map_get(const Map *map, uint64_t key);
int map_put(Map *map, uint64_t key, void *value);
void map_remove(Map *map, uint64_t key);

/* FNV-1a. Files on disk hold these hashes, so the function must not change. Start from HASH_SEED. */
#define HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t n);
uint64_t hash_string(const char *string);
