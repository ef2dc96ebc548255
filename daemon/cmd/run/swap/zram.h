/* Creates, sizes and removes zram devices (compressed block devices in RAM). `number` is N in /dev/zramN. */
#pragma once

#include <unistd.h>

#include "base/quantity.h"

/* Loads the module if need be. Returns the number of a new device, which has no size yet. */
int zram_add(void);
int zram_configure(int number, uint64_t size);
int zram_remove(int number);

/* Returns a descriptor for zram_used(). */
int zram_stat_open(int number);
/* The RAM that the compressed pages take, with the allocator's slack. */
uint64_t zram_used(int stat_fd);

/* The device's table has an entry of up to 24 bytes for each page, used or not. */
static inline uint64_t zram_table_bytes(uint64_t size)
{
    return size / (uint64_t)getpagesize() * 24;
}
