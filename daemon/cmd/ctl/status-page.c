#include <inttypes.h>

#include "cmd/ctl/status-page.h"

ShortText format_growth(int64_t growth)
{
    return growth == 0 ? (ShortText){ "-" }
                       : short_text("%s%s", growth > 0 ? "+" : "", format_rate(growth).text);
}

ShortText format_pressure(const WorkloadStatus *workload)
{
    return workload->own_pressure ? format_share(workload->pressure) : (ShortText){ "-" };
}

static ShortText format_whole_seconds(uint64_t usec)
{
    if (usec == NEVER)
        return (ShortText){ "-" };
    return usec < SECONDS(1) ? (ShortText){ "0 s" } : format_time(usec - usec % SECONDS(1));
}

const char *worker_label(const WorkerStatus *worker)
{
    return worker->unit ?: worker->container ?: worker->name ?: "hidden";
}

static Style worker_style(const WorkerStatus *worker)
{
    if (streq(worker->state, "killed"))
        return STYLE_ALARM;
    bool normal = streq(worker->state, "running") || streq(worker->state, "leader") ||
                  streq(worker->state, "protected");
    return normal ? STYLE_PLAIN : STYLE_WARNING;
}

Style workload_style(const WorkloadStatus *workload)
{
    if (streq(workload->state, "critical") || workload->recycling_paused)
        return STYLE_ALARM;
    bool warns = streq(workload->state, "short") || streq(workload->state, "degraded") || workload->paused;
    return warns ? STYLE_WARNING : STYLE_TITLE;
}

Table worker_table(void)
{
    static const TableColumn columns[] = {
        { "PID", .right = true },
        { "WORKER", .min_width = 12 },
        { "WORKLOAD", .rank = 5, .min_width = 8 },
        { "WEIGHT", .right = true },
        { "LIMIT", .right = true, .rank = 6 },
        { "HISTORY", .rank = 4 },
        { "GROWTH", .right = true, .rank = 1 },
        { "LEFT", .right = true, .rank = 2 },
        { "AGE", .right = true, .rank = 7 },
        { "STATE", .rank = 3, .min_width = 9 },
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

    ShortText weight = format_size(worker->weight), limit = format_size(worker->limit),
              growth = format_growth(worker->growth), left = format_whole_seconds(worker->left_usec),
              age = format_whole_seconds(worker->age_usec);
    const char *learning = worker->basis ? "learning" : NULL;
    const char *cells[] = {
        pid.data,
        worker_label(worker),
        workload,
        weight.text,
        worker->limit != UNLIMITED ? limit.text : learning,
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
                  format_rate(growth > 0 ? growth : -MAX(growth, -INT64_MAX)).text);
}

static void memory_show(const WorkloadStatus *workload, TextLayout *layout)
{
    Text text = TEXT_FIXED(256);
    text_add(&text, format_size(workload->used).text);
    if (workload->budget == UNLIMITED || workload->budget == 0)
        text_add(&text, ", with no budget");
    else
        text_addf(&text, " of %s (%.0f%%)", format_size(workload->budget).text,
                  100 * (double)workload->used / (double)workload->budget);
    if (workload->weight > more_by(workload->used, workload->used / 20))
        text_addf(&text, ", or %s with swap", format_size(workload->weight).text);
    growth_add(&text, workload->growth);
    if (workload->left_usec != NEVER)
        text_addf(&text, "; full in %s", format_whole_seconds(workload->left_usec).text);
    layout_wrap(layout, STYLE_PLAIN, "  Memory    ", text.data);
}

static void saving_show(const WorkloadStatus *workload, TextLayout *layout)
{
    const Saving *saving = &workload->saving;
    if (saving->net == UNLIMITED)
        return;

    Text text = TEXT_FIXED(256);
    text_addf(&text, "%s of RAM: %s of cache dropped, and %s in swap", format_size(saving->net).text,
              format_size(saving->dropped).text, format_size(saving->swapped).text);
    if (saving->compressed > 0)
        text_addf(&text, ", which takes %s compressed", format_size(saving->compressed).text);
    if (workload->written_today > 0)
        text_addf(&text, "; %s written to disk today", format_size(workload->written_today).text);
    layout_wrap(layout, STYLE_PLAIN, "  Saved     ", text.data);
}

static void pressure_show(const WorkloadStatus *workload, TextLayout *layout)
{
    static const char label[] = "  Pressure  ";
    ShortText share = format_share(workload->pressure);
    if (!workload->has_pressure)
        layout_wrap(layout, STYLE_PLAIN, label, "not known");
    else if (!workload->own_pressure)
        layout_wrapf(layout, STYLE_PLAIN, label,
                     "not known; the cgroup or host that it is in stalls %s of the time", share.text);
    else
        layout_wrapf(layout, workload->pressure > workload->threshold ? STYLE_WARNING : STYLE_PLAIN, label,
                     "stalled on memory %s of the time (threshold %s)", share.text,
                     format_share(workload->threshold).text);
}

static void counts_show(const WorkloadStatus *workload, TextLayout *layout)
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
    layout_wrap(layout, STYLE_PLAIN, "  Workers   ", text.data);
}

static void range_add(Text *out, uint64_t min, uint64_t max)
{
    ShortText low = format_size(min), high = format_size(max);
    text_add(out, low.text);
    if (!streq(low.text, high.text))
        text_addf(out, " to %s", high.text);
}

static void learnt_limits_show(const WorkloadStatus *workload, TextLayout *layout)
{
    Text text = TEXT_FIXED(256);
    if (workload->n_learning == UNLIMITED)
        return;

    if (workload->learnt_min == UNLIMITED) {
        text_add(&text, "still learning what a sound worker weighs");
    } else {
        range_add(&text, workload->learnt_min, workload->learnt_max);
        text_add(&text, " a worker, learnt from a sound weight of ");
        range_add(&text, workload->sound_min, workload->sound_max);
        if (workload->n_learning > 0)
            text_addf(&text, "; still learning for %" PRIu64, workload->n_learning);
    }
    layout_wrap(layout, STYLE_PLAIN, "  Limit     ", text.data);
}

static void relief_show(const WorkloadStatus *workload, TextLayout *layout)
{
    uint64_t n = more_by(workload->n_relieved, workload->n_not_relieved);
    if (n > 0 && n != UNLIMITED)
        layout_wrapf(layout, STYLE_PLAIN, "  Relief    ",
                     "%s given back; %" PRIu64 " of %" PRIu64 " requests helped",
                     format_size(workload->relieved_bytes).text, workload->n_relieved, n);
}

static void last_action_show(const ActionStatus *last, uint64_t time_usec, TextLayout *layout)
{
    if (!last->action)
        return;

    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, "%s ago: %s", format_whole_seconds(less_by(time_usec, last->time_usec)).text,
              last->message ? last->message : last->action);
    if (!last->message && last->pid > 0)
        text_addf(&text, " %" PRIu64, last->pid);
    if (!last->message && last->reason)
        text_addf(&text, " (%s)", last->reason);
    layout_wrap(layout, STYLE_PLAIN, "  Last      ", text_string(&text));
}

static void problem_list_show(const ProblemList *problems, TextLayout *layout)
{
    ARRAY_FOREACH(problem, problems->items, problems->n) {
        layout_wrap(layout, STYLE_WARNING, problem->minor ? "  Note      " : "  Problem   ",
                    problem->message);
        if (problem->detail)
            layout_wrap(layout, STYLE_PLAIN, "  Cause     ", problem->detail);
        if (problem->fix)
            layout_wrap(layout, STYLE_PLAIN, "  Fix       ", problem->fix);
    }
    if (problems->n_unlisted > 0)
        layout_wrapf(layout, STYLE_WARNING, "  ", "and %" PRIu64 " more problems; 'memgov why' has them",
                     problems->n_unlisted);
}

void daemon_problems_show(const Status *status, TextLayout *layout)
{
    if (status->problems.n == 0)
        return;

    layout_add(layout, STYLE_WARNING, "The daemon");
    problem_list_show(&status->problems, layout);
    layout_add(layout, STYLE_PLAIN, "");
}

void workload_status_show(const WorkloadStatus *workload, uint64_t time_usec, TextLayout *layout)
{
    if (workload->pool)
        layout_wrapf(layout, workload_style(workload), "", "%s (%s): %s", workload->name, workload->pool,
                     workload->state);
    else
        layout_wrapf(layout, workload_style(workload), "", "%s: %s", workload->name, workload->state);

    memory_show(workload, layout);
    saving_show(workload, layout);
    pressure_show(workload, layout);
    counts_show(workload, layout);
    learnt_limits_show(workload, layout);
    relief_show(workload, layout);
    problem_list_show(&workload->problems, layout);
    last_action_show(&workload->last, time_usec, layout);
    if (workload->next)
        layout_wrap(layout, STYLE_PLAIN, "  Next      ", workload->next);
}

void worker_status_show(const WorkerStatus *worker, const char *workload, TextLayout *layout)
{
    layout_wrapf(layout, STYLE_TITLE, "", "%" PRIu64 " (%s) in %s: %s", worker->pid, worker_label(worker),
                 workload, worker->state);
    if (worker->command)
        layout_wrap(layout, STYLE_PLAIN, "  Command   ", worker->command);

    Text text = TEXT_FIXED(256);
    text_add(&text, format_size(worker->weight).text);
    if (worker->limit != UNLIMITED)
        text_addf(&text, " of %s", format_size(worker->limit).text);
    if (worker->n_processes > 1 && worker->n_processes != UNLIMITED)
        text_addf(&text, ", in %" PRIu64 " processes", worker->n_processes);
    growth_add(&text, worker->growth);
    layout_wrap(layout, STYLE_PLAIN, "  Weight    ", text.data);
    if (worker->grounds)
        layout_wrap(layout, STYLE_PLAIN, "  Limit     ", worker->grounds);
    layout_wrap(layout, STYLE_PLAIN, "  Age       ", format_whole_seconds(worker->age_usec).text);
    if (worker->next)
        layout_wrap(layout, worker_style(worker), "  Next      ", worker->next);
}
