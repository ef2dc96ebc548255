/*
 * Swap areas that last for one run. Each bears memgov's label, and is locked by whoever answers for it.
 * So one that is labelled but not locked was left behind, and the next run removes it.
 */
#pragma once

#include "core/policy.h"

#define SWAP_DIRECTORY_DEFAULT "/var/tmp"

/* Plain data, so that the guardian can hold a copy. */
typedef struct SwapArea {
    SwapKind kind;
    int zram;
    char path[768];
} SwapArea;

/* Finds a name for it, and creates it empty. Returns the descriptor that holds its lock. */
int swap_create(SwapArea *area, SwapKind kind, const char *directory);
int swap_activate(const SwapArea *area, int fd, uint64_t size);
/* Returns a descriptor that holds the lock of an existing area. */
int swap_lock(const SwapArea *area);
/* Closes `fd`. It blocks while the kernel reads back all that is still there. */
int swap_remove(const SwapArea *area, int fd);

void swap_sweep(const char *directory);

/* The most that a swap file should take there. */
uint64_t swap_directory_room(const char *directory);
