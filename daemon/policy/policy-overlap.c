/* Detects whether the [match] sections of two policies could select the same unit, container or process. */
#include <fnmatch.h>

#include "base/strv.h"
#include "policy/policy.h"

/* Globs can match the same text only if their literal beginnings agree, and their literal ends. */
static bool ends_agree(const char *a, const char *b)
{
    if (strncmp(a, b, MIN(strcspn(a, "*?[\\"), strcspn(b, "*?[\\"))) != 0)
        return false;

    for (size_t i = strlen(a), j = strlen(b); i > 0 && j > 0; i--, j--) {
        if (strchr("*?]\\", a[i - 1]) || strchr("*?]\\", b[j - 1]))
            break;
        if (a[i - 1] != b[j - 1])
            return false;
    }
    return true;
}

static bool has_inner_literal(const char *glob)
{
    const char *first = strchr(glob, '*'), *last = strrchr(glob, '*');
    return first && first + strspn(first, "*?") < last;
}

static bool globs_overlap(const char *a, const char *b)
{
    if (streq(a, b) || fnmatch(a, b, 0) == 0 || fnmatch(b, a, 0) == 0)
        return true;

    /* "*java*" and "*nginx*" could match one text too, but a warning about that would help nobody. */
    return strchr(a, '*') && strchr(b, '*') && !has_inner_literal(a) && !has_inner_literal(b) &&
           !strchr(a, '[') && !strchr(b, '[') && ends_agree(a, b);
}

static bool lists_overlap(char *const *a, char *const *b)
{
    STRV_FOREACH(of_a, a)
        STRV_FOREACH(of_b, b)
            if (globs_overlap(*of_a, *of_b))
                return true;
    return false;
}

static bool units_overlap(const Policy *a, const Policy *b)
{
    char *const pool_a[] = { a->match.pool, NULL }, *const pool_b[] = { b->match.pool, NULL };
    return lists_overlap(a->match.pool ? pool_a : a->match.units, b->match.pool ? pool_b : b->match.units);
}

bool policy_matches_overlap(const Policy *a, const Policy *b)
{
    if (a->match.pid_file && b->match.pid_file)
        return streq(a->match.pid_file, b->match.pid_file);
    if (!(a->match.command || a->match.user) || !(b->match.command || b->match.user))
        return units_overlap(a, b) || lists_overlap(a->match.containers, b->match.containers);

    return (!a->match.user || !b->match.user || streq(a->match.user, b->match.user)) &&
           (!a->match.command || !b->match.command || globs_overlap(a->match.command, b->match.command));
}
