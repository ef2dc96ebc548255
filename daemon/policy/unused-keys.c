#include "policy/unused-keys.h"

#include "linux/init.h"
#include "policy/policy-draft.h"

#define NO_METHOD "since recycle.method is none"
#define SET_METHOD "set a recycle.method, or remove it"
#define NOT_CONTINUOUS "since reclaim.continuous is off"
#define SET_CONTINUOUS "set reclaim.continuous = yes, or remove it"
#define RUN_ONLY "since only 'memgov run' applies it"
#define DAEMON_ONLY "since only the daemon applies it"
#define NEEDS_SYSTEMD "since systemd does not run here"

static bool go_memory_limit_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && policy->workload.go_memory_limit.value != UNLIMITED;
}

static bool tell_runtimes_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && policy->workload.tell_runtimes;
}

static bool huge_pages_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && !policy->workload.huge_pages;
}

static bool environment_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && policy->environment && policy->environment[0];
}

static bool start_deadline_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->reclaim.start_deadline_usec > 0 && policy_matches_fleet(policy);
}

static bool continuous_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->reclaim.continuous && !policy->reclaim.enabled;
}

static bool stall_target_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return !policy->reclaim.continuous &&
           policy->reclaim.stall_target != policy_defaults.reclaim.stall_target;
}

static bool daily_writes_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return !policy->reclaim.continuous &&
           policy->reclaim.daily_writes != policy_defaults.reclaim.daily_writes;
}

static bool down_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->throttle.down_command && policy->throttle.method != THROTTLE_COMMAND;
}

static bool relief_signal_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->relief.signal != policy_defaults.relief.signal && policy->relief.method != RELIEF_SIGNAL;
}

static bool relief_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->relief.command && policy->relief.method != RELIEF_COMMAND;
}

static bool as_worker_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->relief.as_worker && policy->relief.method != RELIEF_COMMAND;
}

static bool recycle_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.command && policy->recycle.method != RECYCLE_COMMAND;
}

static bool busy_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.busy_command && !(policy->recycle.busy & BUSY_COMMAND);
}

static bool horizon_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->leak.horizon_usec > 0 && !policy->leak.detect;
}

static bool tell_kernel_unused(const Policy *policy, PolicyUse use)
{
    return policy->workload.tell_kernel && (use == POLICY_FOR_RUN || policy->workload.priority == 0);
}

static bool shed_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_RUN && policy->shed.enabled;
}

static bool stop_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->shed.stop_command && !policy->shed.enabled;
}

static bool pool_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && policy->match.pool && !init_is_systemd();
}

static bool units_unused(const Policy *policy, PolicyUse use)
{
    return use == POLICY_FOR_DAEMON && policy->match.units && !init_is_systemd();
}

static bool max_age_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.max_age_usec > 0 && policy->recycle.method == RECYCLE_NONE;
}

static bool jitter_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.max_age_usec == 0 &&
           policy->recycle.max_age_jitter != policy_defaults.recycle.max_age_jitter;
}

static bool window_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.window.n_ranges > 0 && policy->recycle.method == RECYCLE_NONE;
}

static bool lock_command_unused(const Policy *policy, _unused_ PolicyUse use)
{
    return policy->recycle.lock_command && policy->recycle.method == RECYCLE_NONE;
}

const UnusedKey unused_keys[] = {
    { "match.pool", NEEDS_SYSTEMD, "use match.pid_file instead", pool_unused },
    { "match.units", NEEDS_SYSTEMD, "use match.command instead, with recycle.method = signal or command",
      units_unused },
    { "workload.go_memory_limit", RUN_ONLY, "set GOMEMLIMIT where the service is started instead",
      go_memory_limit_unused },
    { "workload.tell_runtimes", RUN_ONLY, "set the variables where the service is started instead",
      tell_runtimes_unused },
    { "workload.huge_pages", RUN_ONLY, "remove it", huge_pages_unused },
    { "environment", RUN_ONLY, "set the variables where the service is started instead", environment_unused },
    { "reclaim.start_deadline",
      "since the CPU weights of units are systemd's, and those of containers their engine's", "remove it",
      start_deadline_unused },
    { "reclaim.continuous", "since reclaim.enabled is off", "set reclaim.enabled = yes, or remove it",
      continuous_unused },
    { "reclaim.stall_target", NOT_CONTINUOUS, SET_CONTINUOUS, stall_target_unused },
    { "reclaim.daily_writes", NOT_CONTINUOUS, SET_CONTINUOUS, daily_writes_unused },
    { "throttle.down_command", "since throttle.method is not command",
      "set throttle.method = command, or remove it", down_command_unused },
    { "relief.signal", "since relief.method is not signal", "set relief.method = signal, or remove it",
      relief_signal_unused },
    { "relief.command", "since relief.method is not command", "set relief.method = command, or remove it",
      relief_command_unused },
    { "relief.as_worker", "since relief.method is not command", "remove it", as_worker_unused },
    { "recycle.command", "since recycle.method is not command", "set recycle.method = command, or remove it",
      recycle_command_unused },
    { "recycle.busy_command", "since recycle.busy does not list command",
      "add command to recycle.busy, or remove it", busy_command_unused },
    { "recycle.max_age", NO_METHOD, SET_METHOD, max_age_unused },
    { "recycle.max_age_jitter", "since there is no recycle.max_age", "set that, or remove it",
      jitter_unused },
    { "recycle.window", NO_METHOD, SET_METHOD, window_unused },
    { "recycle.lock_command", NO_METHOD, SET_METHOD, lock_command_unused },
    { "leak.horizon", "since leak.detect is off", "set leak.detect = yes, or remove it", horizon_unused },
    { "workload.tell_kernel", "since it needs the daemon and a priority other than 0",
      "set workload.priority, or remove it", tell_kernel_unused },
    { "shed.enabled", DAEMON_ONLY, "remove it", shed_unused },
    { "shed.stop_command", "since shed.enabled is off", "set shed.enabled = yes, or remove it",
      stop_command_unused },
};
const size_t n_unused_keys = ELEMENTSOF(unused_keys);

/* A preset's key that the file makes needless is nobody's mistake. A match is never needless. */
static bool is_set_by_user(const Draft *draft, const char *name)
{
    if (startswith(name, "match."))
        return true;
    if (streq(name, "environment"))
        return draft->has_own_variables;

    for (size_t i = 0; i < policy_schema.n_keys; i++) {
        const PolicyKey *key = &policy_schema.keys[i];
        size_t n = strlen(key->section);
        if (strncmp(name, key->section, n) == 0 && name[n] == '.' && streq(name + n + 1, key->name))
            return draft->origins[i].line > 0 && draft->origins[i].layer < draft->first_preset_layer;
    }
    return false;
}

void unused_keys_find(Draft *draft, PolicyUse use)
{
    Policy *policy = draft->object;
    for (size_t i = 0; i < n_unused_keys; i++)
        if (unused_keys[i].applies(policy, use) && is_set_by_user(draft, unused_keys[i].key))
            policy->unused_keys |= 1U << i;
}
