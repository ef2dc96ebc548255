/*
 * Sets MemoryMax= or MemoryLow= on systemd units at run time, and restores the original values later. Callers
 * state the limit that they want; this module applies it asynchronously, one D-Bus call at a time. It never
 * raises a limit that someone else set, nor sets one below current use, nor lowers a protection. Each
 * override is first recorded in /run (a "mark"), so that it can be undone after a crash. Closing the bus
 * undoes them all.
 */
#pragma once

#include "engine/state-file.h"
#include "linux/systemd/bus.h"

typedef struct Overrides Overrides;

/* Called when systemd refuses. `owner` is NULL for an override that was being undone. */
typedef void (*OverrideRefused)(void *owner, const char *unit, const char *why);

/* Returns the bus's instance for it, or NULL if out of memory. The first call loads an earlier daemon's
 * marks. */
Overrides *overrides_of(Bus *bus, UnitLimit limit, OverrideRefused refused);

/* Asks for a limit of `bytes` on the unit, whose cgroup is `cgroup`. Returns 0 or -ENOMEM. */
int overrides_want(Overrides *overrides, void *owner, const char *unit, const char *cgroup, uint64_t bytes);
void overrides_undo(Overrides *overrides, const void *owner, const char *unit);
/* A NULL owner selects the overrides left by an earlier daemon that no workload has asked for since. */
void overrides_undo_all(Overrides *overrides, const void *owner);

bool overrides_have(const Overrides *overrides, const char *unit);
/* The limit that the unit would have without memgov, given its `present` limit. */
uint64_t overrides_original(const Overrides *overrides, const char *unit, uint64_t present);

/* Undoes every override and blocks until systemd has replied. Returns how many could not be undone. */
size_t overrides_finish(Overrides *overrides);
