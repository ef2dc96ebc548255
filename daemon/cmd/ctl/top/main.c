/* memgov-top, the program behind `memgov top`: polls the status, handles keys and draws the screen. */
#include <inttypes.h>

#include "cmd/ctl/top/exec.h"
#include "cmd/ctl/top/screen.h"
#include "cmd/ctl/why/event-log-read.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/log.h"

#define WORKER_EVENTS_MAX 10

/* The journal can be large, so each read starts only this long before the previous one. */
#define JOURNAL_OVERLAP_USEC SECONDS(5)

typedef struct Top {
    CtlOptions options;
    View view;
    Text error; /* of the last update */

    size_t cursor; /* index into view.entries */
    size_t scroll; /* the first line that is shown */
    Place chosen;  /* the row that the user moved to; the cursor stays on it when rows are sorted */
    uint64_t read_until_usec; /* wall clock time up to which the open worker's events have been read */
} Top;

static void top_done(Top *top)
{
    view_done(&top->view);
    text_done(&top->error);
}

static Place place_of(const WorkloadStatus *workload, const WorkerStatus *worker)
{
    Place place = { .pid = worker ? worker->pid : 0 };
    string_copy(place.workload, sizeof(place.workload), workload->name);
    return place;
}

static void worker_update(Top *top)
{
    View *view = &top->view;
    _cleanup_(text_done) Text cause = { 0 };
    Text pid = TEXT_FIXED(24);
    text_addf(&pid, "%" PRIu64, view->place.pid);
    status_reply_take(&view->one, top->options.socket, pid.data, 0, &cause);

    uint64_t since_usec = less_by(top->read_until_usec, JOURNAL_OVERLAP_USEC);
    _cleanup_(event_log_done) EventLog recent = { pid.data, since_usec, .n_max = WORKER_EVENTS_MAX };
    top->read_until_usec = wall_clock_usec();
    if (init_is_systemd() || event_log_read_daemon_files(&recent, &cause) <= 0)
        event_log_read_journal(&recent);
    event_log_extend(&view->log, &recent);
}

static int top_update(Top *top)
{
    View *view = &top->view;
    text_clear(&top->error);
    int r = status_reply_take(&view->all, top->options.socket, "", UNLIMITED, &top->error);
    if (r >= 0)
        histories_take(&view->histories, &view->all.status);
    if (view->place.pid > 0)
        worker_update(top);
    return r;
}

static void top_enter(Top *top, const WorkloadStatus *workload, const WorkerStatus *worker)
{
    top->view.place = place_of(workload, worker);
    top->chosen = (Place){ 0 };
    top->cursor = top->scroll = 0;
    if (worker) {
        event_log_done(&top->view.log);
        top->view.log.n_max = WORKER_EVENTS_MAX;
        top->read_until_usec = less_by(wall_clock_usec(), worker->age_usec);
        worker_update(top);
    }
}

static void top_leave(Top *top)
{
    Place *place = &top->view.place;
    top->chosen = *place;
    top->cursor = top->scroll = 0;
    if (place->pid == 0)
        place->workload[0] = '\0';
    place->pid = 0;
}

/* The number of lines between the heading and the list of keys. */
static size_t body_height(void)
{
    return (size_t)MAX(less_by(screen_height(), 3), 1);
}

static void cursor_clamp(Top *top)
{
    const View *view = &top->view;
    ARRAY_FOREACH(entry, view->entries, view->n_entries)
        if (streq(entry->workload->name, top->chosen.workload) &&
            (entry->worker ? entry->worker->pid : 0) == top->chosen.pid)
            top->cursor = (size_t)(entry - view->entries);

    top->scroll = MIN(top->scroll, (size_t)less_by(view->layout.n_lines, body_height()));
    if (view->n_entries == 0)
        return;

    /* Keep one line above the cursor, since the column titles are drawn over the first line. */
    top->cursor = MIN(top->cursor, view->n_entries - 1);
    size_t line = view->entries[top->cursor].line;
    top->scroll = top->cursor == 0 ? 0 : MIN(top->scroll, line - 1);
    top->scroll = MAX(top->scroll, (size_t)less_by(line + 1, body_height()));
}

static void cursor_move(Top *top, ssize_t distance)
{
    const View *view = &top->view;
    size_t *at = view->n_entries > 0 ? &top->cursor : &top->scroll;
    *at = (size_t)(distance < 0 ? less_by(*at, (size_t)-distance) : *at + (size_t)distance);
    if (view->n_entries > 0) {
        top->cursor = MIN(top->cursor, view->n_entries - 1);
        top->chosen = place_of(view->entries[top->cursor].workload, view->entries[top->cursor].worker);
    }
}

static void heading_draw(const Top *top)
{
    const Status *status = &top->view.all.status;
    uint64_t n_workers = 0;
    ARRAY_FOREACH(workload, status->workloads, status->n_workloads)
        n_workers += workload->n_workers;

    Text text = TEXT_FIXED(1024);
    text_add(&text, "memgov: ");
    if (top->error.length > 0)
        text_add_plain(&text, top->error.data);
    else
        text_addf(&text, "%zu workload%s, %" PRIu64 " worker%s; the host has %s of %s available",
                  status->n_workloads, status->n_workloads == 1 ? "" : "s", n_workers,
                  n_workers == 1 ? "" : "s", format_size(host_memory_available()).text,
                  format_size(host_memory_total()).text);
    screen_put(0, top->error.length > 0 ? STYLE_ALARM : STYLE_TITLE, false, text.data);
}

static void keys_draw(const View *view)
{
    Text text = TEXT_FIXED(256);
    text_add(&text, view->place.workload[0] ? "q quit  Esc back" : "q quit");
    if (view->place.pid == 0)
        text_addf(&text, "  Enter open  by %s%s: w g t n p a sort, r reverses", order_name(view->order),
                  view->reversed ? ", reversed" : "");
    screen_put(screen_height() - 1, STYLE_FAINT, false, text.data);
}

static void top_draw(Top *top)
{
    View *view = &top->view;
    view_compose(view, screen_width());
    cursor_clamp(top);

    screen_clear();
    heading_draw(top);
    keys_draw(view);
    for (size_t row = 0; row < body_height(); row++) {
        size_t line = top->scroll + row;
        if (row == 0 && body_height() > 1)
            ARRAY_FOREACH(entry, view->entries, view->n_entries)
                line = entry->line == top->scroll ? entry->titles_line : line;

        bool marked = view->n_entries > 0 && view->entries[top->cursor].line == line;
        if (line < view->layout.n_lines)
            screen_put(row + 2, view->layout.lines[line].style, marked, view->layout.lines[line].text);
    }
}

static void key_take(Top *top, int key)
{
    View *view = &top->view;
    ssize_t page = (ssize_t)body_height(), whole = (ssize_t)view->layout.n_lines;
    const struct {
        int key;
        ssize_t distance;
    } moves[] = {
        { KEY_PREVIOUS_LINE, -1 }, { KEY_NEXT_LINE, 1 },  { KEY_PREVIOUS_PAGE, -page },
        { KEY_NEXT_PAGE, page },   { KEY_FIRST, -whole }, { KEY_LAST, whole },
    };
    ARRAY_FOREACH(move, moves, ELEMENTSOF(moves))
        if (move->key == key)
            cursor_move(top, move->distance);

    for (Order order = 0; order < N_ORDERS; order++)
        if (key == order_name(order)[0] || key == 'r') {
            view->reversed = key == 'r' && !view->reversed;
            view->order = key == 'r' ? view->order : order;
            top->chosen = (Place){ 0 };
            top->cursor = 0;
            break;
        }

    if (key == KEY_DEEPER && view->n_entries > 0)
        top_enter(top, view->entries[top->cursor].workload, view->entries[top->cursor].worker);
    if (key == KEY_BACK && view->place.workload[0])
        top_leave(top);
}

static void top_run(Top *top)
{
    uint64_t due_usec = now_usec() + top->options.delay_usec;
    for (int key = KEY_NOTHING; key != 'q' && key != KEY_HANGUP;) {
        key_take(top, key);
        if (now_usec() >= due_usec) {
            top_update(top);
            due_usec = now_usec() + top->options.delay_usec;
        }
        top_draw(top);
        key = screen_wait(less_by(due_usec, now_usec()));
    }
}

static int target_enter(Top *top)
{
    _cleanup_(status_reply_done) StatusReply named = { 0 };
    int r = status_reply_take(&named, top->options.socket, top->options.target, 0, &top->error);
    if (r >= 0 && named.status.n_workloads > 0)
        top_enter(top, named.status.workloads, status_reply_worker(&named));
    return r;
}

int main(int argc, char **argv)
{
    _cleanup_(top_done) Top top = { 0 };
    int status = top_options_take(argc, argv, &top.options);
    if (status >= 0)
        return status;

    if (top_update(&top) < 0 || (top.options.target[0] && target_enter(&top) < 0)) {
        log_error("%s", text_string(&top.error));
        return EXIT_FAILURE;
    }
    if (screen_open() < 0) {
        log_error("the terminal's type is unknown; set TERM, or use 'memgov status'");
        return EXIT_FAILURE;
    }

    top.view.histories.unicode = screen_has_unicode();
    top_run(&top);
    screen_close();
    return EXIT_SUCCESS;
}
