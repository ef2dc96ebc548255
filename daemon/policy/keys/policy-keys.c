#include "policy/keys/policy-keys.h"

#define YEAR_USEC HOURS(365 * 24)
#define COUNT_MAX 1000000
/* A smaller size is almost surely a number whose unit was forgotten. */
#define SIZE_MIN MIB(1)

#define WORDS(...) .words = ((const Word[]){ __VA_ARGS__, { NULL, 0 } })
#define FIELD(object, group, key, field) \
    .section = #group, .name = #key, .offset = offsetof(object, group.field)
#define KEY(group, key, kind) FIELD(Policy, group, key, key), .type = &key_##kind
#define TIME(group, key) FIELD(Policy, group, key, key##_usec), .type = &key_time, .max = YEAR_USEC
#define COUNT(group, key) KEY(group, key, count), .min = 1, .max = COUNT_MAX

/* clang-format off */
#define NO_LIMIT { "none", UNLIMITED }, { "infinity", UNLIMITED }, { "unlimited", UNLIMITED }, { "max", UNLIMITED }
/* clang-format on */

static const Word no_limit[] = { NO_LIMIT, { 0 } };
static const Word automatic[] = {
    { "auto", UNLIMITED }, { "infinity", UNLIMITED }, { "max", UNLIMITED }, { 0 }
};
static const Word forever[] = { { "infinity", NEVER }, { "never", NEVER }, { 0 } };
static const Word off[] = { { "none", 0 }, { "off", 0 }, { "0", 0 }, { "0%", 0 }, { 0 } };

static const PolicyKey policy_keys[] = {
    { KEY(workload, version, count), .min = 1, .max = COUNT_MAX },
    { KEY(workload, preset, preset) },
    { KEY(workload, budget, size_or_share), .min = SIZE_MIN, .words = automatic },
    { KEY(workload, over_budget, choice),
      WORDS({ "warn", OVER_BUDGET_WARN }, { "fail", OVER_BUDGET_FAIL }, { "kill", OVER_BUDGET_KILL }) },
    { KEY(workload, mode, choice), WORDS({ "enforce", MODE_ENFORCE }, { "observe", MODE_OBSERVE }) },
    { KEY(workload, warn_only, bool) },
    { KEY(workload, priority, integer), .max = COUNT_MAX },
    { KEY(workload, tell_kernel, bool) },
    { KEY(workload, swap, choice),
      WORDS({ "none", SWAP_NONE }, { "zram", SWAP_ZRAM }, { "file", SWAP_FILE }) },
    { KEY(workload, swap_size, size), .min = SIZE_MIN, .words = automatic },
    { KEY(workload, swap_directory, path) },
    { KEY(workload, go_memory_limit, size_or_share), .min = SIZE_MIN, .words = no_limit },
    { KEY(workload, tell_runtimes, bool) },
    { KEY(workload, huge_pages, bool) },

    { KEY(match, pool, unit) },
    { KEY(match, pid_file, path) },
    { KEY(match, units, units) },
    { KEY(match, containers, containers) },
    { KEY(match, command, text) },
    { KEY(match, user, text) },

    { KEY(workers, high, size), .min = SIZE_MIN, WORDS(NO_LIMIT, { "auto", SIZE_AUTO }) },
    { KEY(workers, max, size), .min = SIZE_MIN, .words = no_limit },
    { TIME(workers, sustain) },
    { TIME(workers, max_stall), .min = MSEC(1) },
    { KEY(workers, command, text) },
    { KEY(workers, protect, globs) },
    { KEY(workers, launchers, names) },

    { KEY(pressure, threshold, share) },
    /* The range of windows that PSI triggers accept. */
    { FIELD(Policy, pressure, window, window_usec), .type = &key_time, .min = MSEC(500), .max = SECONDS(10) },

    { KEY(reclaim, enabled, bool) },
    { TIME(reclaim, idle) },
    { TIME(reclaim, start_deadline) },
    { KEY(reclaim, continuous, bool) },
    { KEY(reclaim, stall_target, share) },
    { KEY(reclaim, daily_writes, size), .min = SIZE_MIN, .words = no_limit },

    { KEY(throttle, method, choice),
      WORDS({ "none", THROTTLE_NONE }, { "jobserver", THROTTLE_JOBSERVER }, { "freeze", THROTTLE_FREEZE },
            { "signal", THROTTLE_SIGNAL }, { "command", THROTTLE_COMMAND }) },
    { KEY(throttle, style, choice),
      WORDS({ "auto", JOBSERVER_AUTO }, { "fifo", JOBSERVER_FIFO }, { "pipe", JOBSERVER_PIPE }) },
    { KEY(throttle, down_signal, signal) },
    { KEY(throttle, up_signal, signal) },
    { KEY(throttle, down_command, command) },
    { KEY(throttle, up_command, command) },
    { COUNT(throttle, min) },
    { COUNT(throttle, max), WORDS({ "auto", 0 }, { "0", 0 }) },
    { TIME(throttle, settle) },
    { TIME(throttle, max_freeze), .words = forever },
    { KEY(throttle, remember, bool) },

    { KEY(relief, method, choice), WORDS({ "none", RELIEF_NONE }, { "signal", RELIEF_SIGNAL },
                                         { "command", RELIEF_COMMAND }, { "pressure", RELIEF_PRESSURE }) },
    { KEY(relief, signal, signal) },
    { KEY(relief, command, command) },
    { KEY(relief, as_worker, bool) },
    { TIME(relief, wait), .min = MSEC(500) },
    { TIME(relief, interval), .min = SECONDS(1) },

    { KEY(recycle, method, choice), WORDS({ "none", RECYCLE_NONE }, { "signal", RECYCLE_SIGNAL },
                                          { "restart", RECYCLE_RESTART }, { "command", RECYCLE_COMMAND }) },
    { KEY(recycle, signal, signal) },
    { KEY(recycle, command, command) },
    { TIME(recycle, grace), .words = forever },
    { KEY(recycle, busy, flags), WORDS({ "none", 0 }, { "cpu", BUSY_CPU }, { "children", BUSY_CHILDREN },
                                       { "command", BUSY_COMMAND }, { "connections", BUSY_CONNECTIONS }) },
    { KEY(recycle, busy_command, command) },
    { COUNT(recycle, idle_processes) },
    { TIME(recycle, max_wait), .words = forever },
    { KEY(recycle, concurrency, count_or_share), .min = 1, .max = COUNT_MAX },
    { TIME(recycle, spacing) },
    { TIME(recycle, replace_timeout), .words = off },
    { KEY(recycle, before_command, command) },
    { KEY(recycle, ready_command, command) },
    { TIME(recycle, hook_timeout), .min = MSEC(1) },
    { TIME(recycle, max_age), .min = SECONDS(1),
      WORDS({ "none", 0 }, { "off", 0 }, { "0", 0 }, { "infinity", 0 }) },
    { KEY(recycle, max_age_jitter, share), .words = off },
    { KEY(recycle, window, window) },
    { KEY(recycle, lock_command, command) },

    { KEY(leak, detect, bool) },
    { TIME(leak, window), .min = SECONDS(1) },
    { TIME(leak, horizon), .words = off },

    { KEY(shed, enabled, bool) },
    { KEY(shed, stop_command, command) },
    { KEY(shed, start_command, command) },
    { TIME(shed, settle), .min = SECONDS(1) },

    { KEY(scan, programs, names) },
    { KEY(scan, min_workers, count), .max = COUNT_MAX },
    { KEY(scan, master_handles, signal), WORDS({ "none", 0 }) },
    { KEY(scan, requires, text) },
    { KEY(scan, condition, text) },
};
_Static_assert(ELEMENTSOF(policy_keys) <= KEYS_MAX, "raise KEYS_MAX");

static const PolicyKey host_config_keys[] = {
    { FIELD(HostConfig, host, version, version), .type = &key_count, .min = 1, .max = COUNT_MAX },
    { FIELD(HostConfig, host, reserve, reserve), .type = &key_size_or_share, .min = SIZE_MIN, .words = off },

    { FIELD(HostConfig, metrics, file, file), .type = &key_path },
    { FIELD(HostConfig, metrics, interval, interval_usec), .type = &key_time, .min = MSEC(100),
      .max = HOURS(24) },

    { FIELD(HostConfig, events, file, file), .type = &key_path },
    { FIELD(HostConfig, events, size, size), .type = &key_size, .min = KIB(64),
      WORDS({ "none", 0 }, { "off", 0 }, { "0", 0 }) },

    { FIELD(HostConfig, history, size, size), .type = &key_size, .min = MIB(1), .max = GIB(1), .words = off },
    { FIELD(HostConfig, history, keep, keep_usec), .type = &key_time, .min = HOURS(24),
      .max = HOURS(400 * 24) },

    { FIELD(HostConfig, notify, command, command), .type = &key_command },
    { FIELD(HostConfig, notify, burst, burst), .type = &key_count, .min = 1, .max = 1000 },
    { FIELD(HostConfig, notify, interval, interval_usec), .type = &key_time, .min = SECONDS(1),
      .max = HOURS(24) },
    { FIELD(HostConfig, notify, timeout, timeout_usec), .type = &key_time, .min = MSEC(1), .max = HOURS(1) },
};

const Schema policy_schema = { policy_keys, ELEMENTSOF(policy_keys), .has_environment = true };
const Schema host_config_schema = { host_config_keys, ELEMENTSOF(host_config_keys),
                                    .has_environment = false };
