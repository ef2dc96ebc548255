#include "cmd/ctl/check-matches.h"

#include "base/json.h"
#include "linux/init.h"
#include "sources/match.h"

static bool policy_selects(const Policy *policy, const Match *match)
{
    uid_t uid;
    if (match->unit)
        return match_takes_unit(policy, match->unit);
    if (match->container)
        return match_takes_container(policy, match->container);
    return match_is_by_process(policy) && match_user(policy, &uid) == 0 &&
           match_fits(match, policy->match.command, uid);
}

/* Of the policies that select this match, the name that sorts first, or NULL. */
static const char *winner_find(const Match *match, const Policy *const *policies, size_t n)
{
    const char *first = NULL;
    for (size_t i = 0; i < n; i++)
        if (policy_selects(policies[i], match) && (!first || strcmp(policies[i]->name, first) < 0))
            first = policies[i]->name;
    return first;
}

static void match_write(const Match *match, const char *winner, Text *out)
{
    text_add(out, "  ");
    if (match->command)
        text_addf(out, "%d ", match->pid);
    text_add_plain(out, match->unit ?: match->container ?: match->command);
    if (winner)
        text_addf(out, " (but %s comes first, and takes it)", winner);
    text_add(out, "\n");
}

static void match_write_json(const Match *match, const char *winner, Text *out)
{
    json_object_begin(out, NULL);
    if (match->unit) {
        json_add_string(out, "unit", match->unit);
    } else if (match->container) {
        json_add_string(out, "container", match->container);
    } else {
        json_add_signed(out, "pid", match->pid);
        json_add_string(out, "command", match->command);
    }
    if (winner)
        json_add_string(out, "taken_by", winner);
    json_object_end(out);
}

static void heading_write(const Policy *policy, size_t n, Text *out)
{
    static const char *const nouns[][2] = { { "units", "unit" },
                                            { "processes", "process" },
                                            { "containers", "container" } };
    size_t kind = policy->match.containers ? 2 : match_is_by_process(policy);
    if (!policy_has_match(policy))
        text_addf(out, "%s has no [match]\n", policy->name);
    else if (n == 0)
        text_addf(out, "%s matches nothing that is running\n", policy->name);
    else if (policy->match.pool || policy->match.pid_file)
        text_addf(out, "%s matches the pool of\n", policy->name);
    else
        text_addf(out, "%s matches %zu %s\n", policy->name, n, nouns[kind][n == 1]);
}

static int pid_file_find(const char *path, Matches *ret, Text *cause)
{
    PidFileFault fault;
    int r = match_list_pid_file(path, ret, &fault);
    if (r < 0)
        text_addf(cause, "match.pid_file: %s is not used: %s; %s", path, fault.why, fault.fix);
    return r;
}

static int matches_find(const Policy *policy, Matches *ret, Text *cause)
{
    if (policy->match.pid_file)
        return pid_file_find(policy->match.pid_file, ret, cause);
    if (policy->match.containers)
        return match_containers(policy, ret, cause);

    int r = match_list(policy, ret);
    if (r == -ENOENT && policy->match.user)
        text_addf(cause, "match.user: there is no user '%s'", policy->match.user);
    else if (r < 0)
        text_addf(cause, "cannot %s: %s",
                  match_is_by_process(policy) ? "list processes" : "ask systemd for its units",
                  match_is_by_process(policy) || init_is_systemd() ? strerror(-r) : "it does not run here");
    return r;
}

int matches_write(const Policy *policy, const Policy *const *earlier, size_t n_earlier, bool json, Text *out,
                  Text *cause)
{
    _cleanup_(matches_done) Matches matches = { 0 };
    int r = matches_find(policy, &matches, cause);
    if (r < 0)
        return r;

    if (json)
        json_array_begin(out, "matches");
    else
        heading_write(policy, matches.n, out);
    ARRAY_FOREACH(match, matches.items, matches.n)
        (json ? match_write_json : match_write)(match, winner_find(match, earlier, n_earlier), out);
    if (json)
        json_array_end(out);
    return 0;
}
