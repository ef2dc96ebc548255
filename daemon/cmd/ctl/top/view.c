#include "cmd/ctl/top/view.h"

#include <inttypes.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

const char *order_name(Order order)
{
    static const char *const names[N_ORDERS] = { "weight", "growth", "time left", "name", "pid", "age" };
    return names[order];
}

static int workers_compare(const WorkerStatus *a, const WorkerStatus *b, Order order)
{
    switch (order) {
    case ORDER_GROWTH:
        return COMPARE(b->growth, a->growth);
    case ORDER_LEFT:
        return COMPARE(a->left_usec, b->left_usec);
    case ORDER_NAME:
        return strverscmp(worker_label(a), worker_label(b));
    case ORDER_PID:
        return COMPARE(a->pid, b->pid);
    case ORDER_AGE:
        return COMPARE(b->age_usec, a->age_usec);
    default:
        return 0;
    }
}

static int entries_compare(const void *left, const void *right, void *userdata)
{
    const WorkerStatus *a = ((const ViewRow *)left)->worker, *b = ((const ViewRow *)right)->worker;
    const View *view = userdata;
    int r = workers_compare(a, b, view->order);
    if (r == 0)
        r = a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->pid, b->pid);
    return view->reversed ? -r : r;
}

static void entry_add(View *view, const WorkloadStatus *workload, const WorkerStatus *worker)
{
    if (ARRAY_RESERVE(view->entries, view->entries_capacity, view->n_entries + 1) == 0)
        view->entries[view->n_entries++] = (ViewRow){ workload, worker, 0, 0 };
}

/* The entries from `first` on are the table's rows. */
static void rows_show(View *view, const Table *table, size_t first)
{
    for (size_t i = first; i < view->n_entries; i++) {
        view->entries[i].titles_line = view->layout.n_lines;
        view->entries[i].line = view->layout.n_lines + 1 + i - first;
    }
    if (table->n_rows > 0)
        table_show(table, &view->layout);
}

static size_t sparkline_width(const View *view)
{
    return CLAMP((size_t)less_by(view->layout.width, 70) / 2, 10, 30);
}

static void workload_row_add(const View *view, const WorkloadStatus *workload, Table *table)
{
    Text history = TEXT_FIXED(4 * HISTORY_LENGTH), workers = TEXT_FIXED(48);
    sparkline_add(&view->histories, workload, NULL, sparkline_width(view), &history);
    text_addf(&workers, "%" PRIu64, workload->n_workers);
    if (workload->parallelism != UNLIMITED)
        text_addf(&workers, "/%" PRIu64, workload->parallelism);

    ShortText used = format_size(workload->used), budget = format_size(workload->budget),
              growth = format_growth(workload->growth), stalled = format_pressure(workload);
    const char *cells[] = { workload->name, used.text,    budget.text,  history.data,
                            growth.text,    stalled.text, workers.data, workload->state };
    table_add(table, workload_style(workload), cells);
}

static void workloads_show(View *view)
{
    static const TableColumn columns[] = {
        { "WORKLOAD", .min_width = 8 },          { "USED", .right = true },
        { "BUDGET", .right = true, .rank = 1 },  { "HISTORY", .rank = 3 },
        { "GROWTH", .right = true, .rank = 6 },  { "STALLED", .right = true, .rank = 4 },
        { "WORKERS", .right = true, .rank = 5 }, { "STATE", .rank = 2 },
    };
    _cleanup_(table_done)
        Table table = { .columns = columns, .n_columns = ELEMENTSOF(columns), .indent = "" };
    ARRAY_FOREACH(workload, view->all.status.workloads, view->all.status.n_workloads) {
        entry_add(view, workload, NULL);
        workload_row_add(view, workload, &table);
    }
    rows_show(view, &table, 0);
}

static void workers_show(View *view, const WorkloadStatus *workloads, size_t n_workloads)
{
    size_t first = view->n_entries;
    ARRAY_FOREACH(workload, workloads, n_workloads)
        ARRAY_FOREACH(worker, workload->workers, workload->n_listed)
            entry_add(view, workload, worker);
    if (view->n_entries == first)
        return;
    qsort_r(view->entries + first, view->n_entries - first, sizeof(ViewRow), entries_compare, view);

    _cleanup_(table_done) Table table = worker_table();
    ARRAY_FOREACH(entry, view->entries + first, view->n_entries - first) {
        Text history = TEXT_FIXED(4 * HISTORY_LENGTH);
        sparkline_add(&view->histories, entry->workload, entry->worker, sparkline_width(view), &history);
        worker_table_add(&table, entry->worker, n_workloads > 1 ? entry->workload->name : NULL, history.data);
    }
    layout_add(&view->layout, STYLE_PLAIN, "");
    rows_show(view, &table, first);
}

static void history_show(View *view, const WorkloadStatus *workload, const WorkerStatus *worker)
{
    static const char label[] = "  History   ";
    Text line = TEXT_FIXED(4 * HISTORY_LENGTH);
    sparkline_add(&view->histories, workload, worker,
                  MIN((size_t)less_by(view->layout.width, strlen(label)), HISTORY_LENGTH), &line);
    layout_wrap(&view->layout, STYLE_PLAIN, label, line.data + strspn(line.data, " "));
}

static void worker_show(View *view, const WorkloadStatus *workload)
{
    const WorkerStatus *worker = status_reply_worker(&view->one);
    if (worker) {
        worker_status_show(worker, workload->name, &view->layout);
        history_show(view, workload, worker);
    } else {
        layout_wrapf(&view->layout, STYLE_TITLE, "", "%" PRIu64 " in %s: gone", view->place.pid,
                     workload->name);
    }
    layout_add(&view->layout, STYLE_PLAIN, "");
    event_log_show(&view->log, &view->layout);
}

static const WorkloadStatus *workload_find(const View *view)
{
    ARRAY_FOREACH(workload, view->all.status.workloads, view->all.status.n_workloads)
        if (streq(workload->name, view->place.workload))
            return workload;
    return NULL;
}

void view_compose(View *view, size_t width)
{
    const Status *status = &view->all.status;
    const WorkloadStatus *workload = workload_find(view);
    layout_done(&view->layout);
    view->layout.width = width;
    view->n_entries = 0;

    if (workload && view->place.pid > 0) {
        worker_show(view, workload);
    } else if (workload) {
        workload_status_show(workload, status->time_usec, &view->layout);
        history_show(view, workload, NULL);
        workers_show(view, workload, 1);
    } else if (view->place.workload[0] || status->n_workloads == 0) {
        daemon_problems_show(status, &view->layout);
        layout_add(&view->layout, STYLE_PLAIN, "Nothing is governed here.");
    } else {
        daemon_problems_show(status, &view->layout);
        workloads_show(view);
        workers_show(view, status->workloads, status->n_workloads);
    }
}

void view_done(View *view)
{
    status_reply_done(&view->all);
    status_reply_done(&view->one);
    event_log_done(&view->log);
    histories_done(&view->histories);
    layout_done(&view->layout);
    free(view->entries);
}
