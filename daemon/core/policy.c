#include "core/policy.h"

#include <signal.h>

const Policy policy_defaults = {
    .workload = {
        .version = POLICY_VERSION,
        .budget = { .value = UNLIMITED },
        .swap_size = UNLIMITED,
        .go_memory_limit = { .value = UNLIMITED },
        .huge_pages = true,
    },
    .match = { .uid = ANY_USER },
    .workers = { .high = UNLIMITED, .max = UNLIMITED, .sustain_usec = MSEC(500), .max_stall_usec = SECONDS(5) },
    .pressure = { .threshold = PERCENT(10), .window_usec = SECONDS(1) },
    .reclaim = { .enabled = true, .idle_usec = SECONDS(1), .stall_target = PERCENT(1) / 10, .daily_writes = GIB(4) },
    .throttle = {
        .down_signal = SIGTTOU,
        .up_signal = SIGTTIN,
        .min = 1,
        .settle_usec = SECONDS(10),
        .max_freeze_usec = SECONDS(3),
        .remember = true,
    },
    /* A process ignores URG by default, and no runtime takes it for an order. */
    .relief = { .signal = SIGURG, .wait_usec = SECONDS(3), .interval_usec = SECONDS(10) },
    .recycle = {
        .signal = SIGTERM,
        .grace_usec = SECONDS(30),
        .idle_processes = 1,
        .max_wait_usec = MINUTES(10),
        .concurrency = { .value = 1 },
        .replace_timeout_usec = SECONDS(60),
        .hook_timeout_usec = SECONDS(30),
        .max_age_jitter = PERCENT(10),
    },
    .leak = { .detect = true, .window_usec = MINUTES(10) },
    .shed = { .settle_usec = SECONDS(30) },
};

const HostConfig host_config_defaults = {
    .host = { .version = POLICY_VERSION },
    .notify = { .burst = 5, .interval_usec = MINUTES(5), .timeout_usec = SECONDS(30) },
    .metrics = { .interval_usec = SECONDS(15) },
    .events = { .size = KIB(256) },
    .history = { .size = MIB(10), .keep_usec = HOURS(30 * 24) },
};
