#include "cmd/service/prometheus.h"

#include <inttypes.h>

typedef enum MetricType {
    METRIC_NUMBER, /* no sample while it is UNLIMITED */
    METRIC_SECONDS,
    METRIC_RATIO,
    METRIC_FLAG,
} MetricType;

#define AT(member) offsetof(WorkloadReport, status.member)

/* A name that ends in _total is a counter. */
static const struct {
    const char *name;
    MetricType type;
    size_t offset;
    const char *help;
} metrics[] = {
    { "used_bytes", METRIC_NUMBER, AT(used), "RAM that counts against the budget." },
    { "weight_bytes", METRIC_NUMBER, AT(weight), "Anonymous, shared and swapped memory." },
    { "cache_bytes", METRIC_NUMBER, AT(cache), "Page cache that the kernel can drop." },
    { "budget_bytes", METRIC_NUMBER, AT(budget), "The budget, if there is one." },
    { "saved_bytes", METRIC_NUMBER, AT(saving.net),
      "RAM saved by paging out, less what zram and zswap take." },
    { "swapped_bytes", METRIC_NUMBER, AT(saving.swapped), "Memory that has left RAM for swap." },
    { "swap_written_today_bytes", METRIC_NUMBER, AT(written_today),
      "What counts against reclaim.daily_writes." },
    { "pressure_ratio", METRIC_RATIO, AT(pressure), "Share of the last window spent stalled on memory." },
    { "pressure_threshold_ratio", METRIC_RATIO, AT(threshold), "The share that counts as pressure." },
    { "stalled_seconds_total", METRIC_SECONDS, AT(stall_usec), "Time in which some task waited for memory." },
    { "workers", METRIC_NUMBER, AT(n_workers), "Workers, without the leader." },
    { "frozen_workers", METRIC_NUMBER, AT(n_frozen), "Workers that are frozen." },
    { "held_workers", METRIC_NUMBER, AT(n_held), "Workers that are held at memory.high." },
    { "due_workers", METRIC_NUMBER, AT(n_waiting), "Workers that are due to be recycled, but wait." },
    { "leaving_workers", METRIC_NUMBER, AT(n_leaving), "Workers that were told to exit." },
    { "leaking_workers", METRIC_NUMBER, AT(n_leaking), "Workers that were found to leak." },
    { "parallelism", METRIC_NUMBER, AT(parallelism), "The most workers allowed, while it is throttled." },
    { "heaviest_worker_bytes", METRIC_NUMBER, AT(heaviest), "Weight of the heaviest worker." },
    { "learning_workers", METRIC_NUMBER, AT(n_learning),
      "Workers for which workers.high = auto has no limit yet." },
    { "learnt_limit_bytes", METRIC_NUMBER, AT(learnt_max),
      "The highest limit that workers.high = auto has learnt." },
    { "sound_weight_bytes", METRIC_NUMBER, AT(sound_max), "The highest weight that it takes for sound." },
    { "worker_time_left_seconds", METRIC_SECONDS, AT(min_left_usec),
      "Time until the first growing worker reaches its limit." },
    { "enforced", METRIC_FLAG, AT(enforced), "1 if the kernel enforces memory.high on the workers." },
    { "observing", METRIC_FLAG, AT(observing), "1 in observe mode, where actions are only logged." },
    { "paused", METRIC_FLAG, AT(paused), "1 after 'memgov pause'." },
    { "recycling_paused", METRIC_FLAG, AT(recycling_paused), "1 while replacements fail to come." },
    { "problems", METRIC_NUMBER, AT(n_faults), "Problems that keep the policy from having its effect." },
    { "relieved_bytes_total", METRIC_NUMBER, AT(relieved_bytes),
      "Memory that workers gave back when asked." },
    { "not_relieved_total", METRIC_NUMBER, AT(n_not_relieved),
      "Requests for relief that brought too little." },
    { "kills_total", METRIC_NUMBER, offsetof(WorkloadReport, counts.kills),
      "Times that memgov killed a worker." },
    { "errors_total", METRIC_NUMBER, offsetof(WorkloadReport, counts.errors), "Events logged as errors." },
};

static void family_begin(Text *out, const char *name, const char *help)
{
    text_addf(out, "# HELP memgov_%s %s\n# TYPE memgov_%s %s\n", name, help, name,
              strstr(name, "_total") ? "counter" : "gauge");
}

/* The caller may add labels, and must close the brace. */
static void sample_begin(Text *out, const char *name, const char *workload)
{
    _cleanup_(text_done) Text plain = { 0 };
    text_add_plain(&plain, workload);

    text_addf(out, "memgov_%s{workload=\"", name);
    for (const char *p = text_string(&plain); *p; p++)
        text_addf(out, "%s%c", *p == '"' || *p == '\\' ? "\\" : "", *p);
    text_add(out, "\"");
    out->cut |= plain.cut;
}

static uint64_t value_get(MetricType type, const void *value)
{
    if (type == METRIC_FLAG)
        return *(const bool *)value;
    return type == METRIC_RATIO ? *(const unsigned *)value : *(const uint64_t *)value;
}

static void value_add(Text *out, MetricType type, uint64_t value)
{
    if (type == METRIC_SECONDS)
        text_addf(out, " %" PRIu64 ".%03" PRIu64 "\n", value / SECONDS(1), value / MSEC(1) % 1000);
    else if (type == METRIC_RATIO)
        text_addf(out, " %" PRIu64 ".%04" PRIu64 "\n", value / PERCENT(100), value % PERCENT(100));
    else
        text_addf(out, " %" PRIu64 "\n", value);
}

/* Counters that are still 0 are written too, or Prometheus's increase() would miss the first event. */
static void actions_write(const WorkloadReport *workloads, size_t n, Text *out)
{
    family_begin(out, "actions_total", "Events, by action.");
    ARRAY_FOREACH(workload, workloads, n)
        for (Action action = 0; action < N_ACTIONS; action++) {
            sample_begin(out, "actions_total", workload->status.name);
            text_addf(out, ",action=\"%s\"}", action_code(action));
            value_add(out, METRIC_NUMBER, workload->counts.actions[action]);
        }
}

void metrics_write(const WorkloadReport *workloads, size_t n, size_t n_daemon_problems, uint64_t time_usec,
                   uint64_t interval_usec, Text *out)
{
    family_begin(out, "build_info", "The daemon's version.");
    text_add(out, "memgov_build_info{version=\"" MEMGOV_VERSION "\"} 1\n");
    family_begin(out, "written_timestamp_seconds", "When this file was written.");
    text_add(out, "memgov_written_timestamp_seconds");
    value_add(out, METRIC_SECONDS, time_usec);
    family_begin(out, "write_interval_seconds", "How often it is written.");
    text_add(out, "memgov_write_interval_seconds");
    value_add(out, METRIC_SECONDS, interval_usec);
    family_begin(out, "daemon_problems", "Policies and host settings that are not in force.");
    text_add(out, "memgov_daemon_problems");
    value_add(out, METRIC_NUMBER, n_daemon_problems);

    ARRAY_FOREACH(metric, metrics, ELEMENTSOF(metrics)) {
        family_begin(out, metric->name, metric->help);
        ARRAY_FOREACH(workload, workloads, n) {
            uint64_t value = value_get(metric->type, (const char *)workload + metric->offset);
            bool is_pressure = metric->offset == AT(pressure) || metric->offset == AT(stall_usec);
            if (value == UNLIMITED || (is_pressure && !workload->status.own_pressure))
                continue;
            sample_begin(out, metric->name, workload->status.name);
            text_add(out, "}");
            value_add(out, metric->type, value);
        }
    }
    actions_write(workloads, n, out);
}
