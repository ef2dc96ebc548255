/* memgov check --matches */
#pragma once

#include "base/text.h"
#include "core/policy.h"

/*
 * Writes what the policy would govern now: as lines, or as the member "matches" of an open object.
 * `earlier` are the policies that come before it by name. A failure comes with a cause, and writes nothing.
 */
int matches_write(const Policy *policy, const Policy *const *earlier, size_t n_earlier, bool json, Text *out,
                  Text *cause);
