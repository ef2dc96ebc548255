/* What a policy's [match] takes in. */
#pragma once

#include "core/policy.h"
#include "system/unit.h"

/* Whether it names this unit, as its pool or as one of its units. */
bool match_takes_unit(const Policy *policy, const char *unit);
