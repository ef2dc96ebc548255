#include "cmd/report/digest.h"

#define NAMES_SHOWN 8
#define GRADES 5

typedef struct Grades {
    uint64_t values[GRADES];
} Grades;

/* The first that differs decides: lost work, a leak, remedies, nearness to the budget, and size. */
static Grades profile_grades(const Profile *profile)
{
    const uint64_t *n = profile->n_actions;
    uint64_t budget = profile->last.budget;

    return (Grades){ {
        n[ACTION_OOM] + n[ACTION_KILL] - profile->n_dry_actions[ACTION_KILL],
        profile->n_leakers > 0 ? profile->leakers[0].growth : 0,
        n[ACTION_RECYCLE] + n[ACTION_KILL] + n[ACTION_THROTTLE] + n[ACTION_FREEZE],
        budget > 0 ? profile->peak_used * 100 / budget : 0,
        profile->peak,
    } };
}

static int profile_compare(const void *left, const void *right)
{
    const Profile *a = *(Profile *const *)left, *b = *(Profile *const *)right;
    Grades of_a = profile_grades(a), of_b = profile_grades(b);

    for (size_t i = 0; i < GRADES; i++)
        if (of_a.values[i] != of_b.values[i])
            return of_a.values[i] > of_b.values[i] ? -1 : 1;
    return strcmp(a->facts.command, b->facts.command);
}

Digest digest_make(Profile **profiles, size_t n)
{
    qsort(profiles, n, sizeof(Profile *), profile_compare);
    return (Digest){ profiles, n };
}

void describe_digest(Text *out, const Digest *digest)
{
    size_t n_leaking = 0;

    text_addf(out, "%zu workload%s", digest->n, digest->n == 1 ? "." : "s, worst first.");
    ARRAY_FOREACH(profile, digest->profiles, digest->n)
        if ((*profile)->n_leakers > 0 && n_leaking++ < NAMES_SHOWN)
            text_addf(out, "%s%s", n_leaking == 1 ? " Leaking: " : ", ", (*profile)->facts.command);
    if (n_leaking > NAMES_SHOWN)
        text_addf(out, " and %zu more", n_leaking - NAMES_SHOWN);
    text_add(out, n_leaking > 0 ? "." : " No leak was found.");
}
