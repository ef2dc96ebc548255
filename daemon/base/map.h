/* Hash tables from numbers, or from names, to pointers. A zeroed one is empty. */
#pragma once

#include "base/macro.h"

typedef union MapKey {
    uint64_t number;
    const char *name;
} MapKey;

typedef struct MapEntry {
    MapKey key;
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

/* It borrows each name, which usually lies in the value. */
typedef struct NameMap {
    Map map;
} NameMap;

void *name_map_get(const NameMap *names, const char *name);
int name_map_put(NameMap *names, const char *name, void *value);
void name_map_remove(NameMap *names, const char *name);

/* The body may not add or remove entries. */
#define MAP_FOREACH(entry, map)                           \
    ARRAY_FOREACH(entry, (map)->entries, (map)->capacity) \
        if (entry->value)

/* FNV-1a. Files on disk hold these hashes, so the function must not change. Start from HASH_SEED. */
#define HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t n);
uint64_t hash_string(const char *string);
