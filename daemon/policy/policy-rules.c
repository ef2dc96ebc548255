/* Rules that involve several policy keys: defaults that depend on other keys, and contradictions. */
#include <signal.h>

#include "base/strv.h"
#include "policy/policy-draft.h"
#include "policy/shell-quote.h"

#define JOB_LAUNCHERS "make gmake ninja samu cargo xargs parallel cmake"
#define AT(field) offsetof(Policy, field)

static const PolicyKey *key_at(size_t offset)
{
    const PolicyKey *key = policy_schema.keys;
    while (key->offset != offset)
        key++;
    return key;
}

static Origin origin_at(const Draft *draft, size_t offset)
{
    return draft->origins[key_at(offset) - policy_schema.keys];
}

/* Whether `a` takes precedence: it is from a stronger layer, or further down in the same one. */
static bool origin_overrules(Origin a, Origin b)
{
    if (a.line == 0 || b.line == 0)
        return a.line > 0;
    return a.layer != b.layer ? a.layer < b.layer : a.line > b.line;
}

static void key_describe(const Draft *draft, size_t offset, Origin blamed, Text *out)
{
    const PolicyKey *key = key_at(offset);
    text_addf(out, "%s.%s = ", key->section, key->name);
    key->type->write(key, key_field(key, draft->object), out);

    Origin origin = origin_at(draft, offset);
    if (origin.line == 0) {
        text_add(out, " (the default)");
    } else if (origin.layer == blamed.layer) {
        if (origin.line != blamed.line && origin.layer != LAYER_SETTINGS)
            text_addf(out, " (line %u)", origin.line);
    } else {
        text_add(out, " (");
        draft_place(draft, origin, out);
        text_add(out, ")");
    }
}

/* Reports the fault "A RELATION B ADVICE", at the line of whichever key takes precedence. */
static void conflict_report(Draft *draft, size_t a, const char *relation, size_t b, const char *advice)
{
    Origin of_a = origin_at(draft, a), of_b = origin_at(draft, b);
    Origin blamed = origin_overrules(of_a, of_b) ? of_a : of_b;

    _cleanup_(text_done) Text cause = { 0 };
    key_describe(draft, a, blamed, &cause);
    text_addf(&cause, " %s ", relation);
    key_describe(draft, b, blamed, &cause);
    draft_fault(draft, blamed, "%s%s", text_string(&cause), advice);
}

static void requirement_report(Draft *draft, size_t offset, const char *needed)
{
    _cleanup_(text_done) Text cause = { 0 };
    key_describe(draft, offset, origin_at(draft, offset), &cause);
    draft_fault(draft, origin_at(draft, offset), "%s needs %s", text_string(&cause), needed);
}

/* A policy matches one kind: a pool, units, containers or processes. Its own kind replaces one from a preset.
 */
static void match_resolve(Draft *draft, PolicyUse use)
{
    Policy *policy = draft->object;
    const struct {
        size_t offset;
        bool is_set, is_by_process;
    } keys[] = {
        { AT(match.pool), policy->match.pool, false },
        { AT(match.pid_file), policy->match.pid_file, false },
        { AT(match.units), policy->match.units, false },
        { AT(match.containers), policy->match.containers, false },
        { AT(match.command), policy->match.command, true },
        { AT(match.user), policy->match.user, true },
    };

    __typeof__(&keys[0]) last = NULL;
    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys))
        if (key->is_set &&
            (!last || origin_overrules(origin_at(draft, key->offset), origin_at(draft, last->offset))))
            last = key;
    if (!last)
        return;

    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys)) {
        bool conflicts = key->is_set && key != last && !(key->is_by_process && last->is_by_process);
        if (conflicts && origin_at(draft, key->offset).layer == origin_at(draft, last->offset).layer)
            conflict_report(draft, last->offset, "cannot go with", key->offset,
                            "; give each a policy of its own");
    }
    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys))
        if (use == POLICY_FOR_RUN || (key != last && !(key->is_by_process && last->is_by_process)))
            key_at(key->offset)->type->done(key_field(key_at(key->offset), policy));
}

static void limits_check(Draft *draft, const Policy *policy)
{
    uint64_t high = policy_learns_high(policy) ? UNLIMITED : policy->workers.high, max = policy->workers.max;
    uint64_t budget = policy->workload.budget.is_share ? UNLIMITED : policy->workload.budget.value;

    if (high != UNLIMITED && high > max)
        conflict_report(draft, AT(workers.high), "is above", AT(workers.max), "");
    if (max != UNLIMITED && max > budget)
        conflict_report(draft, AT(workers.max), "is above", AT(workload.budget), "");
    else if (high != UNLIMITED && high > budget)
        conflict_report(draft, AT(workers.high), "is above", AT(workload.budget), "");
}

static void throttle_check(Draft *draft, const Policy *policy)
{
    ThrottleMethod method = policy->throttle.method;
    bool is_by_process = policy->match.command || policy->match.user;

    if (policy->throttle.max > 0 && policy->throttle.min > policy->throttle.max)
        conflict_report(draft, AT(throttle.min), "is above", AT(throttle.max), "");
    if (method == THROTTLE_SIGNAL && policy->throttle.down_signal == policy->throttle.up_signal)
        conflict_report(draft, AT(throttle.down_signal), "is the same as", AT(throttle.up_signal), "");
    if (method == THROTTLE_COMMAND && (!policy->throttle.down_command || !policy->throttle.up_command))
        requirement_report(draft, AT(throttle.method), "throttle.down_command and throttle.up_command");

    if (method == THROTTLE_JOBSERVER && policy_has_match(policy))
        requirement_report(draft, AT(throttle.method),
                           "a command that 'memgov run' starts, so it cannot go with [match]");
    if (method == THROTTLE_SIGNAL && (policy_matches_fleet(policy) || is_by_process))
        requirement_report(draft, AT(throttle.method),
                           "a leader to signal, and of the matches only 'pool' and 'pid_file' have one");
    if (method == THROTTLE_FREEZE && policy->match.units)
        conflict_report(draft, AT(throttle.method), "cannot go with", AT(match.units),
                        "; their cgroups are systemd's");
    if (method == THROTTLE_FREEZE && policy->match.containers)
        conflict_report(draft, AT(throttle.method), "cannot go with", AT(match.containers),
                        "; their cgroups are their engine's");
}

static void recycle_check(Draft *draft, const Policy *policy, PolicyUse use)
{
    if (policy->recycle.method == RECYCLE_COMMAND && !policy->recycle.command)
        requirement_report(draft, AT(recycle.method), "recycle.command");
    if (policy->recycle.method == RECYCLE_RESTART && !policy_matches_fleet(policy) &&
        (use == POLICY_FOR_DAEMON || policy_has_match(policy)))
        requirement_report(draft, AT(recycle.method),
                           "match.units or match.containers, whose workers can be restarted");
    if (policy->recycle.method == RECYCLE_RESTART && policy_runs_jobs(policy) && !policy_has_match(policy))
        conflict_report(draft, AT(recycle.method), "cannot go with", AT(throttle.method),
                        "; a restart would lose the work of every job");
    if ((policy->recycle.busy & BUSY_COMMAND) && !policy->recycle.busy_command)
        requirement_report(draft, AT(recycle.busy), "recycle.busy_command");
}

static void relief_check(Draft *draft, const Policy *policy)
{
    static const int endings[] = { SIGKILL, SIGTERM, SIGINT, SIGQUIT, SIGABRT };
    if (policy->relief.method == RELIEF_COMMAND && !policy->relief.command)
        requirement_report(draft, AT(relief.method), "relief.command");
    if (policy->relief.method != RELIEF_SIGNAL)
        return;

    ARRAY_FOREACH(ending, endings, ELEMENTSOF(endings))
        if (policy->relief.signal == *ending) {
            requirement_report(draft, AT(relief.signal),
                               "to be a signal that does not end a process, such as URG");
            return;
        }
    if (policy->recycle.method != RECYCLE_NONE && policy->relief.signal == policy->recycle.signal)
        conflict_report(draft, AT(relief.signal), "is the same as", AT(recycle.signal), "");
}

static void shed_check(Draft *draft, const Policy *policy)
{
    if (policy->shed.stop_command && !policy->shed.start_command)
        requirement_report(draft, AT(shed.stop_command), "shed.start_command");
    else if (policy->shed.start_command && !policy->shed.stop_command)
        requirement_report(draft, AT(shed.start_command), "shed.stop_command");
    else if (policy->shed.enabled && !policy->shed.stop_command && policy_has_match(policy) &&
             !policy->match.pool && !policy->match.units)
        requirement_report(draft, AT(shed.enabled),
                           "shed.stop_command and shed.start_command, since what it matches is not a unit");
}

static void warn_only_check(Draft *draft, const Policy *policy)
{
    const struct {
        size_t offset;
        bool acts;
    } keys[] = {
        { AT(workload.over_budget), policy->workload.over_budget == OVER_BUDGET_KILL },
        { AT(workload.swap), policy->workload.swap != SWAP_NONE },
        { AT(workers.max), policy->workers.max != UNLIMITED },
        { AT(throttle.method), policy->throttle.method != THROTTLE_NONE },
        { AT(relief.method), policy->relief.method != RELIEF_NONE },
        { AT(recycle.method), policy->recycle.method != RECYCLE_NONE },
        { AT(shed.enabled), policy->shed.enabled },
    };
    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys))
        if (policy->workload.warn_only && key->acts)
            conflict_report(draft, key->offset, "cannot go with", AT(workload.warn_only),
                            "; remove it, or set workload.warn_only = no");
}

void policy_draft_finish(Draft *draft, PolicyUse use)
{
    Policy *policy = draft->object;
    match_resolve(draft, use);
    if (draft->result < 0)
        return;

    if (policy_runs_jobs(policy) &&
        (origin_at(draft, AT(workers.launchers)).line == 0 ||
         draft->adds_to_preset[key_at(AT(workers.launchers)) - policy_schema.keys]))
        draft_fail(draft, (Origin){ 0 },
                   words_split(JOB_LAUNCHERS, WORDS_LIST, &policy->workers.launchers, NULL), "");

    if (use == POLICY_FOR_DAEMON && !policy_has_match(policy))
        draft_fault(draft, (Origin){ 0 },
                    "the daemon needs a [match] with pool, pid_file, units, containers, command or user");
    if (use == POLICY_FOR_DAEMON && policy->workload.swap != SWAP_NONE)
        draft_fault(draft, origin_at(draft, AT(workload.swap)),
                    "only 'memgov run' sets up swap; the daemon uses the swap that the host has");
    if (use == POLICY_FOR_DAEMON && policy->workload.over_budget != OVER_BUDGET_WARN)
        requirement_report(draft, AT(workload.over_budget),
                           "a command that 'memgov run' starts; the daemon only warns");
    limits_check(draft, policy);
    throttle_check(draft, policy);
    relief_check(draft, policy);
    recycle_check(draft, policy, use);
    shed_check(draft, policy);
    warn_only_check(draft, policy);
    unused_keys_find(draft, use);
}
