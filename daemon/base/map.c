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

typedef enum KeyKind {
    KEY_NUMBER,
    KEY_NAME,
} KeyKind;

static size_t map_first_index(const Map *map, KeyKind kind, MapKey key)
{
    uint64_t hash = kind == KEY_NAME ? hash_string(key.name) : key.number;
    return (size_t)((hash * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

static bool keys_equal(KeyKind kind, MapKey a, MapKey b)
{
    return kind == KEY_NAME ? streq(a.name, b.name) : a.number == b.number;
}

/* The entry that holds the key, or the free one where it belongs. */
static MapEntry *map_probe(const Map *map, KeyKind kind, MapKey key)
{
    size_t i = map_first_index(map, kind, key);
    while (map->entries[i].value && !keys_equal(kind, map->entries[i].key, key))
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static void *entry_get(const Map *map, KeyKind kind, MapKey key)
{
    return map->n > 0 ? map_probe(map, kind, key)->value : NULL;
}

static int map_grow(Map *map, KeyKind kind)
{
    Map larger = { .n = map->n, .capacity = MAX(16, map->capacity * 2) };
    larger.entries = calloc(larger.capacity, sizeof(MapEntry));
    if (!larger.entries)
        return -ENOMEM;

    MAP_FOREACH(entry, map)
        *map_probe(&larger, kind, entry->key) = *entry;
    free(map->entries);
    *map = larger;
    return 0;
}

static int entry_put(Map *map, KeyKind kind, MapKey key, void *value)
{
    if ((map->n + 1) * 4 > map->capacity * 3 && map_grow(map, kind) < 0)
        return -ENOMEM;

    MapEntry *entry = map_probe(map, kind, key);
    map->n += !entry->value;
    *entry = (MapEntry){ key, value };
    return 0;
}

static void entry_remove(Map *map, KeyKind kind, MapKey key)
{
    if (!entry_get(map, kind, key))
        return;

    /* Linear probing stops at a free entry, so move back each later entry that the gap would hide. */
    size_t mask = map->capacity - 1, gap = (size_t)(map_probe(map, kind, key) - map->entries);
    for (size_t i = (gap + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        if (((i - map_first_index(map, kind, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].value = NULL;
    map->n--;
}

void *map_get(const Map *map, uint64_t key)
{
    return entry_get(map, KEY_NUMBER, (MapKey){ .number = key });
}

int map_put(Map *map, uint64_t key, void *value)
{
    return entry_put(map, KEY_NUMBER, (MapKey){ .number = key }, value);
}

void map_remove(Map *map, uint64_t key)
{
    entry_remove(map, KEY_NUMBER, (MapKey){ .number = key });
}

void *name_map_get(const NameMap *names, const char *name)
{
    return entry_get(&names->map, KEY_NAME, (MapKey){ .name = name });
}

int name_map_put(NameMap *names, const char *name, void *value)
{
    return entry_put(&names->map, KEY_NAME, (MapKey){ .name = name }, value);
}

void name_map_remove(NameMap *names, const char *name)
{
    entry_remove(&names->map, KEY_NAME, (MapKey){ .name = name });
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
