#include <inttypes.h>

#include "control/status.h"

Figure growth_figure(int64_t growth)
{
    return growth == 0 ? (Figure){ "-" } : figure_of("%s%s", growth > 0 ? "+" : "", rate_figure(growth).text);
}

Figure pressure_figure(const WorkloadStatus *workload)
{
    return workload->own_pressure ? share_figure(workload->pressure) : (Figure){ "-" };
}

static Figure left_figure(uint64_t usec)
{
    if (usec == NEVER)
        return (Figure){ "-" };
    return usec < SECONDS(1) ? (Figure){ "0 s" } : time_figure(usec - usec % SECONDS(1));
}

const char *worker_label(const WorkerStatus *worker)
{
    if (worker->unit)
        return worker->unit;
    return worker->name ? worker->name : "hidden";
}

static Style worker_style(const WorkerStatus *worker)
{
    if (streq(worker->state, "killed"))
        return STYLE_ALARM;
    bool calm = streq(worker->state, "running") || streq(worker->state, "leader") ||
                streq(worker->state, "protected");
    return calm ? STYLE_PLAIN : STYLE_WARNING;
}

Style workload_style(const WorkloadStatus *workload)
{
    if (streq(workload->state, "critical") || workload->recycling_paused)
        return STYLE_ALARM;
    return streq(workload->state, "short") || workload->paused ? STYLE_WARNING : STYLE_TITLE;
}

Table worker_table(void)
{
    static const Column columns[] = {
        { "PID", .right = true },
        { "WORKER", .least = 12 },
        { "WORKLOAD", .rank = 5, .least = 8 },
        { "WEIGHT", .right = true },
        { "LIMIT", .right = true, .rank = 6 },
        { "HISTORY", .rank = 4 },
        { "GROWTH", .right = true, .rank = 1 },
        { "LEFT", .right = true, .rank = 2 },
        { "AGE", .right = true, .rank = 7 },
        { "STATE", .rank = 3, .least = 9 },
    };
    return (Table){ .columns = columns, .n_columns = ELEMENTSOF(columns), .indent = "" };
}

void worker_table_add(Table *table, const WorkerStatus *worker, const char *workload, const char *history)
{
    Text pid = TEXT_FIXED(24), state = TEXT_FIXED(96);
    text_addf(&pid, "%" PRIu64, worker->pid);
    text_add(&state, worker->state);
    if (worker->cause && worker->spared)
        text_addf(&state, " (%s)", worker->spared);

    Figure weight = size_figure(worker->weight), limit = size_figure(worker->limit),
           growth = growth_figure(worker->growth), left = left_figure(worker->left_usec),
           age = left_figure(worker->age_usec);
    const char *cells[] = {
        pid.data,
        worker_label(worker),
        workload,
        weight.text,
        worker->limit == UNLIMITED ? NULL : limit.text,
        history,
        growth.text,
        left.text,
        age.text,
        state.data,
    };
    table_add(table, worker_style(worker), cells);
}

static void growth_add(Text *out, int64_t growth)
{
    if (growth != 0)
        text_addf(out, ", %s %s", growth > 0 ? "growing" : "shrinking",
                  rate_figure(growth > 0 ? growth : -MAX(growth, -INT64_MAX)).text);
}

static void memory_show(const WorkloadStatus *workload, Page *page)
{
    Text text = TEXT_FIXED(256);
    text_add(&text, size_figure(workload->used).text);
    if (workload->budget == UNLIMITED || workload->budget == 0)
        text_add(&text, ", with no budget");
    else
        text_addf(&text, " of %s (%.0f%%)", size_figure(workload->budget).text,
                  100 * (double)workload->used / (double)workload->budget);
    if (workload->weight > more_by(workload->used, workload->used / 20))
        text_addf(&text, ", or %s with swap", size_figure(workload->weight).text);
    growth_add(&text, workload->growth);
    if (workload->left_usec != NEVER)
        text_addf(&text, "; full in %s", left_figure(workload->left_usec).text);
    page_wrap(page, STYLE_PLAIN, "  Memory    ", text.data);
}

static void pressure_show(const WorkloadStatus *workload, Page *page)
{
    static const char label[] = "  Pressure  ";
    Figure share = share_figure(workload->pressure);
    if (!workload->has_pressure)
        page_wrap(page, STYLE_PLAIN, label, "not known");
    else if (!workload->own_pressure)
        page_wrapf(page, STYLE_PLAIN, label,
                   "not known; the cgroup or host that it is in stalls %s of the time", share.text);
    else
        page_wrapf(page, workload->pressure > workload->threshold ? STYLE_WARNING : STYLE_PLAIN, label,
                   "stalled on memory %s of the time (threshold %s)", share.text,
                   share_figure(workload->threshold).text);
}

static void counts_show(const WorkloadStatus *workload, Page *page)
{
    const struct {
        uint64_t n;
        const char *words;
    } counts[] = {
        { workload->n_frozen, "frozen" },   { workload->n_held, "held" },
        { workload->n_leaving, "leaving" }, { workload->n_leaking, "leaking" },
        { workload->n_waiting, "due" },
    };
    Text text = TEXT_FIXED(256);
    text_addf(&text, "%" PRIu64, workload->n_workers);
    if (workload->parallelism != UNLIMITED)
        text_addf(&text, ", with parallelism throttled to %" PRIu64, workload->parallelism);

    const char *separator = ": ";
    ARRAY_FOREACH(count, counts, ELEMENTSOF(counts))
        if (count->n > 0) {
            text_addf(&text, "%s%" PRIu64 " %s", separator, count->n, count->words);
            separator = ", ";
        }
    page_wrap(page, STYLE_PLAIN, "  Workers   ", text.data);
}

static void last_action_show(const ActionStatus *last, uint64_t time_usec, Page *page)
{
    if (!last->action)
        return;

    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, "%s ago: %s", left_figure(less_by(time_usec, last->time_usec)).text,
              last->message ? last->message : last->action);
    if (!last->message && last->pid > 0)
        text_addf(&text, " %" PRIu64, last->pid);
    if (!last->message && last->reason)
        text_addf(&text, " (%s)", last->reason);
    page_wrap(page, STYLE_PLAIN, "  Last      ", text_string(&text));
}

void workload_status_show(const WorkloadStatus *workload, uint64_t time_usec, Page *page)
{
    if (workload->pool)
        page_wrapf(page, workload_style(workload), "", "%s (%s): %s", workload->name, workload->pool,
                   workload->state);
    else
        page_wrapf(page, workload_style(workload), "", "%s: %s", workload->name, workload->state);

    memory_show(workload, page);
    pressure_show(workload, page);
    counts_show(workload, page);
    if (workload->advice)
        page_wrapf(page, STYLE_WARNING, "  Kernel    ", "enforces nothing: %s", workload->advice);
    last_action_show(&workload->last, time_usec, page);
    if (workload->next)
        page_wrap(page, STYLE_PLAIN, "  Next      ", workload->next);
}

void worker_status_show(const WorkerStatus *worker, const char *workload, Page *page)
{
    page_wrapf(page, STYLE_TITLE, "", "%" PRIu64 " (%s) in %s: %s", worker->pid, worker_label(worker),
               workload, worker->state);
    if (worker->command)
        page_wrap(page, STYLE_PLAIN, "  Command   ", worker->command);

    Text text = TEXT_FIXED(256);
    text_add(&text, size_figure(worker->weight).text);
    if (worker->limit != UNLIMITED)
        text_addf(&text, " of %s", size_figure(worker->limit).text);
    if (worker->n_processes > 1 && worker->n_processes != UNLIMITED)
        text_addf(&text, ", in %" PRIu64 " processes", worker->n_processes);
    growth_add(&text, worker->growth);
    page_wrap(page, STYLE_PLAIN, "  Weight    ", text.data);
    page_wrap(page, STYLE_PLAIN, "  Age       ", left_figure(worker->age_usec).text);
    if (worker->next)
        page_wrap(page, worker_style(worker), "  Next      ", worker->next);
}
