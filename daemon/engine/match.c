#include "engine/match.h"

#include <fnmatch.h>

#include "base/strv.h"

bool match_takes_unit(const Policy *policy, const char *unit)
{
    if (policy->match.pool)
        return streq(policy->match.pool, unit);

    /* In a unit's name, as in systemctl's globs, a backslash is an ordinary character. */
    STRV_FOREACH(pattern, policy->match.units)
        if (fnmatch(*pattern, unit, FNM_NOESCAPE) == 0)
            return true;
    return false;
}
