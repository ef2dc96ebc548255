#include "cmd/service/metrics.h"

#include <unistd.h>

#include "cmd/service/prometheus.h"
#include "control/stats.h"
#include "linux/file.h"
#include "linux/timer.h"
#include "policy/policy-file.h"

/* Time for the workloads to find their workers, so that the first figures are not zeros. */
#define FIRST_USEC SECONDS(1)

struct MetricsWrite {
    ThreadTask task;
    Text text;
    int result;
    char path[];
};

static void result_take(Metrics *metrics, const char *path, int result)
{
    if (result >= 0) {
        problems_remove(&metrics->engine->problems, REASON_FAILED, "metrics.file");
        return;
    }

    Text text = TEXT_FIXED(PATH_MAX + 256);
    text_addf(&text, "cannot write metrics to %s: %s", path, strerror(-result));
    const char *fix = result == -EROFS ? "memgov.service can write only below /var and /run"
                                       : "see that its directory exists and has room";
    engine_raise(metrics->engine, &(Problem){ REASON_FAILED, "metrics.file", fix, .message = text.data });
}

static void write_work(ThreadTask *task)
{
    MetricsWrite *write = CONTAINER_OF(task, MetricsWrite, task);
    write->result = file_replace(write->path, write->text.data, write->text.length, 0644);
}

static void write_done(ThreadTask *task)
{
    MetricsWrite *write = CONTAINER_OF(task, MetricsWrite, task);
    Metrics *metrics = task->owner;
    if (metrics) {
        metrics->writing = NULL;
        result_take(metrics, write->path, write->result);
    } else if (write->result == 0) {
        unlink(write->path);
    }
    text_done(&write->text);
    free(write);
}

static int metrics_render(const Metrics *metrics, Text *out)
{
    _cleanup_free_ WorkloadReport *workloads = NULL;
    size_t n = 0, capacity = 0;
    LIST_FOREACH(workload, metrics->engine->workloads) {
        if (ARRAY_RESERVE(workloads, capacity, n + 1) < 0)
            return -ENOMEM;
        workload_refresh(workload);
        workloads[n++] = workload_report_get(workload);
    }
    ProblemList problems;
    size_t n_faults = problems_list(metrics->engine->problems, false, &problems);
    metrics_write(workloads, n, n_faults, wall_clock_usec(), metrics->interval_usec, out);
    return out->cut ? -ENOMEM : 0;
}

static int write_start(Metrics *metrics)
{
    size_t size = strlen(metrics->path) + 1;
    _cleanup_free_ MetricsWrite *write = calloc(1, sizeof(MetricsWrite) + size);
    if (!write)
        return -ENOMEM;

    write->task = (ThreadTask){ .work = write_work, .done = write_done, .owner = metrics };
    string_copy(write->path, size, metrics->path);
    int r = metrics_render(metrics, &write->text);
    if (r >= 0)
        r = thread_pool_submit(metrics->engine->threads, &write->task);
    if (r < 0)
        text_done(&write->text);
    else
        metrics->writing = TAKE_PTR(write);
    return r;
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Metrics *metrics = userdata;
    int r = metrics->writing ? 0 : write_start(metrics);
    if (r < 0)
        result_take(metrics, metrics->path, r);
    timer_arm(timer, now_usec() + metrics->interval_usec);
    return 0;
}

void metrics_configure(Metrics *metrics, Engine *engine, const HostConfig *config)
{
    const char *path = config->metrics.file;
    if (!path || !metrics->path || !streq(path, metrics->path))
        metrics_done(metrics);
    if (!path)
        return;

    metrics->engine = engine;
    metrics->interval_usec = config->metrics.interval_usec;
    if (host_config_metrics_skipped(config))
        engine_raise(engine, &(Problem){ REASON_NO_EFFECT, "metrics.file", METRICS_SKIPPED_FIX, .minor = true,
                                         .message = METRICS_SKIPPED });
    if (!metrics->path)
        metrics->path = strdup(path);

    int r = metrics->path ? 0 : -ENOMEM;
    if (r == 0 && !metrics->timer)
        r = timer_new(engine->event, on_timer, metrics, &metrics->timer);
    if (r < 0)
        result_take(metrics, path, r);
    else
        timer_arm(metrics->timer, now_usec() + MIN(FIRST_USEC, metrics->interval_usec));
}

void metrics_done(Metrics *metrics)
{
    if (!metrics->engine)
        return;

    problems_remove(&metrics->engine->problems, REASON_FAILED, "metrics.file");
    problems_remove(&metrics->engine->problems, REASON_NO_EFFECT, "metrics.file");
    if (metrics->writing)
        thread_pool_disown(metrics->engine->threads, metrics);
    if (metrics->path)
        unlink(metrics->path);
    sd_event_source_disable_unref(metrics->timer);
    free(metrics->path);
    *metrics = (Metrics){ 0 };
}
