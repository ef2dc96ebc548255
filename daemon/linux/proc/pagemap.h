/*
 * Counts a process's pages through /proc/PID/pagemap. For smaps, the kernel holds the process's mmap lock
 * throughout a mapping, and the process cannot call mmap or brk meanwhile. For pagemap it holds the lock for
 * one page table at a time. These can still block on that lock, so use the thread pool.
 */
#pragma once

#include "linux/proc/proc.h"

/* In bytes. "Own" pages are mapped by no other process, and "common" ones are. */
typedef struct PageCounts {
    uint64_t anonymous_own, anonymous_common;
    uint64_t shared_own, shared_common;
    uint64_t swapped;
    bool incomplete; /* a mapping was too sparse to be worth reading */
} PageCounts;

/* `line` is the mapping's, from /proc/PID/maps, without the newline. */
typedef void PagemapHandler(const char *line, const PageCounts *counts, void *userdata);

/* Calls the handler for each mapping that may hold anonymous or shared memory. */
int pagemap_walk(pid_t pid, const ProcMemory *memory, PagemapHandler *handler, void *userdata);
int pagemap_sum(pid_t pid, const ProcMemory *memory, PageCounts *ret);
