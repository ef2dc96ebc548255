/*
 * Temporary swap (a zram device or a file) for one `memgov run`. Each area has memgov's label in its header
 * and is flock()ed while in use. A labelled area without a lock was left behind; the next run removes it.
 */
#pragma once

#include "core/policy.h"

#define SWAP_DIRECTORY_DEFAULT "/var/tmp"

/* Holds no pointers or descriptors, so that the guardian process can use a copy. */
typedef struct SwapArea {
    SwapKind kind;
    int zram;
    char path[768];
} SwapArea;

/* Creates an empty area under an unused name. Returns the descriptor that holds its lock. */
int swap_create(SwapArea *area, SwapKind kind, const char *directory);
/* Returns -EXFULL if the kernel has its most swap areas already, and -EPERM only for a lack of privilege. */
int swap_activate(const SwapArea *area, int fd, uint64_t size);
/* Returns a descriptor that holds the lock of an existing area. */
int swap_lock(const SwapArea *area);
/* Turns the area off, deletes it and closes `fd`. Blocks while the kernel swaps its pages back in. */
int swap_remove(const SwapArea *area, int fd);

void swap_sweep(const char *directory);

/* The largest size that a swap file should have in this directory. */
uint64_t swap_directory_room(const char *directory);
