/* Parses the names of systemd units, and finds the unit in a cgroup path. */
#pragma once

#include "base/macro.h"

#define UNIT_NAME_SIZE 256

/* `suffix` includes the dot, as in ".scope". */
bool unit_has_type(const char *unit, const char *suffix);
bool unit_is_service(const char *unit);

/* Finds the system unit that contains a cgroup. Returns the length of the unit's cgroup path, or 0. */
size_t unit_from_cgroup(const char *path, char ret[static UNIT_NAME_SIZE]);
