/* memgov check --matches: lists the units and processes that a policy would govern now. */
#pragma once

#include "base/text.h"
#include "core/policy.h"

/*
 * Writes lines of text, or the member "matches" of an open JSON object. `earlier` are the policies that sort
 * before `policy` by name, and so win a shared match. On failure it fills `cause`, and writes nothing.
 */
int matches_write(const Policy *policy, const Policy *const *earlier, size_t n_earlier, bool json, Text *out,
                  Text *cause);
