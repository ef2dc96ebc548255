/* The names of systemd's units, and where they stand in the path of a cgroup. */
#pragma once

#include "base/macro.h"

#define UNIT_NAME_SIZE 256

/* `suffix` has its dot. */
bool unit_has_type(const char *unit, const char *suffix);
bool unit_is_service(const char *unit);

/* The system unit that a cgroup is in. Returns the length of that unit's own path, or 0 if there is none. */
size_t unit_from_cgroup(const char *path, char ret[static UNIT_NAME_SIZE]);
