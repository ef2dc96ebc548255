#include "base/map.h"

void map_done(Map *map)
{
    free(map->entries);
    *map = (Map){ 0 };
}

void map_free_values(Map *map)
{
    ARRAY_FOREACH(entry, map->entries, map->capacity)
        free(entry->value);
    map_done(map);
}

static size_t map_first_index(const Map *map, uint64_t key)
{
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

/* The entry that holds the key, or the free one where it belongs. */
static MapEntry *map_probe(const Map *map, uint64_t key)
{
    size_t i = map_first_index(map, key);
    while (map->entries[i].value && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

void *map_get(const Map *map, uint64_t key)
{
    return map->n > 0 ? map_probe(map, key)->value : NULL;
}

static int map_grow(Map *map)
{
    Map larger = { .n = map->n, .capacity = MAX(16, map->capacity * 2) };
    larger.entries = calloc(larger.capacity, sizeof(MapEntry));
    if (!larger.entries)
        return -ENOMEM;

    ARRAY_FOREACH(entry, map->entries, map->capacity)
        if (entry->value)
            *map_probe(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
    return 0;
}

int map_put(Map *map, uint64_t key, void *value)
{
    if ((map->n + 1) * 4 > map->capacity * 3 && map_grow(map) < 0)
        return -ENOMEM;

    MapEntry *entry = map_probe(map, key);
    map->n += !entry->value;
    *entry = (MapEntry){ key, value };
    return 0;
}

void map_remove(Map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;

    /* Linear probing stops at a free entry, so move back each later entry that the gap would hide. */
    size_t mask = map->capacity - 1, gap = (size_t)(map_probe(map, key) - map->entries);
    for (size_t i = (gap + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        if (((i - map_first_index(map, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].value = NULL;
    map->n--;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t n)
{
    for (size_t i = 0; i < n; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_string(const char *string)
{
    return hash_bytes(HASH_SEED, string, strlen(string));
}
