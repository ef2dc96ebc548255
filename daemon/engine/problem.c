#include "engine/problem.h"

#include "engine/workload.h"

#define MESSAGE_SIZE 1024

static bool problem_is(const Problem *problem, Reason reason, const char *key)
{
    return problem->reason == reason &&
           (key && problem->key ? streq(key, problem->key) : key == problem->key);
}

const Problem *problems_find(const Problem *problems, Reason reason, const char *key)
{
    while (problems && !problem_is(problems, reason, key))
        problems = problems->next;
    return problems;
}

/* The link that points to the problem, or else the one at the end of the list. */
static Problem **link_find(Problem **link, Reason reason, const char *key)
{
    while (*link && !problem_is(*link, reason, key))
        link = &(*link)->next;
    return link;
}

static size_t string_size(const char *string)
{
    return string ? strlen(string) + 1 : 0;
}

static const char *string_store(char **space, const char *string)
{
    char *copy = string ? memcpy(*space, string, string_size(string)) : NULL;
    *space += string_size(string);
    return copy;
}

/* One allocation holds the problem and its strings. */
int problems_put(Problem **problems, const Problem *problem)
{
    Problem **link = link_find(problems, problem->reason, problem->key);
    Problem *copy = malloc(sizeof(Problem) + string_size(problem->key) + string_size(problem->fix) +
                           string_size(problem->detail) + string_size(problem->message));
    if (!copy)
        return -ENOMEM;

    char *space = (char *)(copy + 1);
    *copy = *problem;
    copy->key = string_store(&space, problem->key);
    copy->fix = string_store(&space, problem->fix);
    copy->detail = string_store(&space, problem->detail);
    copy->message = string_store(&space, problem->message);
    copy->next = *link ? (*link)->next : NULL;
    free(*link);
    *link = copy;
    return 0;
}

void workload_raise(Workload *workload, const Problem *problem, const char *format, ...)
{
    Text text = TEXT_FIXED(MESSAGE_SIZE);
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);

    const Problem *old = problems_find(workload->problems, problem->reason, problem->key);
    bool is_new = !old || (old->minor && !problem->minor);
    Problem whole = *problem;
    whole.message = text.data;
    int r = problems_put(&workload->problems, &whole);
    if (!is_new)
        return;

    if (problem->fix)
        text_addf(&text, "; %s", problem->fix);
    /* A problem that could not be stored will seem new at each step. */
    if (r < 0)
        workload_warn_ratelimited(workload, problem->reason, 0, "%s", text.data);
    else
        workload_report(
            workload,
            &(Decision){ ACTION_WARN, problem->reason, .detail = text.data, .routine = problem->routine },
            NULL);
}

void problems_remove(Problem **problems, Reason reason, const char *key)
{
    Problem **link = link_find(problems, reason, key), *problem = *link;
    if (problem)
        *link = problem->next;
    free(problem);
}

void workload_clear(Workload *workload, Reason reason, const char *key)
{
    problems_remove(&workload->problems, reason, key);
}

/* `run` is made to work without cgroups, and so is a learnt limit. Any other policy counts on them. */
void workload_raise_unenforced(Workload *workload, const char *fix)
{
    const Policy *policy = workload->policy;
    bool only_learns = policy_learns_high(policy) && policy->workers.max == UNLIMITED &&
                       policy->workload.budget.value == UNLIMITED;
    Problem problem = { REASON_NO_ENFORCEMENT, .fix = fix,
                        .minor = !workload->engine->is_daemon || only_learns,
                        .routine = workload->engine->is_daemon && only_learns };
    workload_raise(workload, &problem, "watching through /proc, so the kernel enforces nothing here");
}

void workload_raise_no_pressure_data(Workload *workload)
{
    const Policy *policy = workload->policy;
    bool tuned = policy->pressure.threshold != policy_defaults.pressure.threshold ||
                 policy->pressure.window_usec != policy_defaults.pressure.window_usec;
    Problem problem = { REASON_NO_PRESSURE_DATA, .fix = "boot with psi=1 to turn it on", .minor = !tuned };
    workload_raise(workload, &problem, "the kernel reports no memory pressure, so only weight counts");
}

void problems_free(Problem *problems)
{
    for (Problem *next; problems; problems = next) {
        next = problems->next;
        free(problems);
    }
}
