/* Sums up the host's swap, from /proc/swaps and from zram's own figures. */
#pragma once

#include "base/quantity.h"

typedef struct SwapAreas {
    uint64_t size, used;
    uint64_t zram_used, zram_ram; /* zram's part of `used`, and the RAM that it takes */
    bool next_is_disk;            /* of the areas with room, one with the highest priority is not zram */
} SwapAreas;

/* A kernel without swap has no areas. */
SwapAreas swap_areas_read(void);

/* Returns the RAM that a zram device takes. `name` is like "zram0". */
typedef uint64_t (*ZramReader)(const char *name);
SwapAreas swap_areas_parse(const char *text, ZramReader zram_ram);
