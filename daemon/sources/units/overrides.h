/*
 * The MemoryMax= settings that memgov has put on units, and what they replaced.
 *
 * systemd is slow, so callers only say what they want, and this brings it about, one call at a time.
 * It never loosens a limit that somebody else set, nor sets one below present use. Each override has a mark
 * in /run before it is made. All are undone when the bus closes.
 */
#pragma once

#include "linux/systemd/bus.h"

typedef struct Overrides Overrides;

/* Called when systemd refuses. `owner` is NULL for an override that was being undone. */
typedef void (*OverrideRefused)(void *owner, const char *unit, const char *why);

/* The bus's own, or NULL without memory. The first call takes over the marks of an earlier daemon. */
Overrides *overrides_of(Bus *bus, OverrideRefused refused);

/* `cgroup` is the unit's. Returns -ENOMEM or 0. */
int overrides_want(Overrides *overrides, void *owner, const char *unit, const char *cgroup, uint64_t bytes);
void overrides_undo(Overrides *overrides, const void *owner, const char *unit);
/* With a NULL owner: those of an earlier daemon that nobody has wanted since. */
void overrides_undo_all(Overrides *overrides, const void *owner);

bool overrides_have(const Overrides *overrides, const char *unit);
/* What the unit's limit would be without memgov, given what it is. */
uint64_t overrides_original(const Overrides *overrides, const char *unit, uint64_t present);

/* Undoes every override, and waits for that. Returns how many are left. */
size_t overrides_finish(Overrides *overrides);
