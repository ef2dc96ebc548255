/* memgov why: prints the logged events of a workload, unit or PID, and then its current status. */
#include <time.h>

#include "base/json.h"
#include "cmd/ctl/client.h"
#include "cmd/ctl/why/event-log-read.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/log.h"

#define EVENTS_DEFAULT 20

static const Usage usage = {
    "why [OPTION...] [WORKLOAD|UNIT|PID]",
    "Tells what happened to a workload, a unit or a process, also a dead one, from the\n"
    "journal: what was seen, what was done, and who else was considered. For one that is\n"
    "still governed it adds what would happen next. It covers 'memgov run' too.",
    "The daemon's records can be read by root, and by the group systemd-journal.\n"
    "Without systemd they are in the daemon's file of events, which root can read.\n"
    "The status is 1 if nothing is known of what was named.",
    .operands = OPERANDS_ONE_OR_NONE,
};

static int since_parse(const char *text, uint64_t *ret_usec)
{
    static const char *const formats[] = { "%F %T", "%F %R", "%F" };
    ARRAY_FOREACH(format, formats, ELEMENTSOF(formats)) {
        struct tm local = { .tm_isdst = -1 };
        const char *end = strptime(text, *format, &local);
        if (end && !*end) {
            time_t seconds = mktime(&local);
            *ret_usec = SECONDS(MAX(seconds, 0));
            return 0;
        }
    }

    uint64_t age_usec;
    int r = time_parse(text, &age_usec);
    if (r == 0)
        *ret_usec = less_by(wall_clock_usec(), age_usec);
    return r;
}

static int journal_read(EventLog *log)
{
    int r = event_log_read_journal(log);
    if (r < 0)
        return log_errno(r, "cannot read the journal");
    if (!journal_is_readable())
        log_error("%s", journal_exists() ? "the system's journal cannot be read; be root or in the group "
                                           "systemd-journal, or use --events"
                                         : "there is no journal here, and no file of the daemon's events; "
                                           "give --events FILE to 'memgov run' and to 'memgov why'");
    return 0;
}

static int event_log_read(EventLog *log, const char *events)
{
    _cleanup_(text_done) Text cause = { 0 };
    int r = 0;
    if (events)
        r = event_log_read_file(log, events, &cause);
    else if (!init_is_systemd())
        r = event_log_read_daemon_files(log, &cause);
    if (r < 0)
        log_error("%s", text_string(&cause));
    return r != 0 || events ? r : journal_read(log);
}

/* Gets the target's status, if it is still governed. With --events, only a given --socket is asked. */
static void current_status_get(StatusReply *reply, const CtlOptions *options, bool from_file)
{
    _cleanup_(text_done) Text cause = { 0 };
    if (!options->target[0] || (from_file && streq(options->socket, CONTROL_SOCKET)))
        return;

    int r = status_reply_take(reply, options->socket, options->target, 0, &cause);
    if (r < 0 && r != -ECONNREFUSED && r != -EINVAL)
        log_error("%s", text_string(&cause));
}

static int why_print_json(const EventLog *log, const StatusReply *reply)
{
    _cleanup_(text_done) Text out = { 0 };
    const WorkerStatus *worker = status_reply_worker(reply);
    json_object_begin(&out, NULL);
    event_log_write_json(log, &out);
    if (reply->status.n_workloads > 0) {
        json_object_begin(&out, "workload");
        workload_status_write(reply->status.workloads, &out);
        json_object_end(&out);
    }
    if (worker) {
        json_object_begin(&out, "worker");
        worker_status_write(worker, &out);
        json_object_end(&out);
    }
    json_object_end(&out);
    text_add(&out, "\n");
    return text_print(&out);
}

static int why_print(const EventLog *log, const StatusReply *reply)
{
    _cleanup_(layout_done) TextLayout layout = layout_for_stdout();
    const WorkerStatus *worker = status_reply_worker(reply);
    if (log->has_more)
        layout_wrap(&layout, STYLE_FAINT, "", "There are older events; --all or --since shows them.");
    event_log_show(log, &layout);
    if (log->n_records == 0)
        layout_add(&layout, STYLE_PLAIN, "No events.");

    if (reply->status.n_workloads > 0) {
        WorkloadStatus workload = reply->status.workloads[0];
        workload.last.action = NULL;
        layout_add(&layout, STYLE_PLAIN, "");
        layout_add(&layout, STYLE_FAINT, "Now");
        if (worker)
            worker_status_show(worker, workload.name, &layout);
        else
            workload_status_show(&workload, reply->status.time_usec, &layout);
    }
    return layout_print(&layout);
}

int verb_why(int argc, char **argv)
{
    CtlOptions options = { .count = UNLIMITED };
    const char *since = NULL, *events = NULL;
    const Option table[] = {
        { "count", 'n', "N", "Show the last N events (default: 20, or with --since all)",
          .parse = count_option_parse, .field = &options.count },
        { "all", 'a', NULL, "Show every event", .flag = &options.all },
        { "since", 0, "TIME", "Leave out older events: an age such as 12h, or '2030-01-31 22:00'",
          .string = &since },
        { "events", 0, "FILE", "Read a file of 'memgov run --events' instead of the journal",
          .string = &events },
        { "json", 0, NULL, "Print one object", .flag = &options.json },
        OPTION_SOCKET(&options),
        { 0 },
    };
    int status = ctl_options_parse(&usage, table, argc, argv, &options);
    if (status >= 0)
        return status;
    if (options.count == UNLIMITED && !since)
        options.count = EVENTS_DEFAULT;

    _cleanup_(event_log_done)
        EventLog log = { options.target, .n_max = options.all ? UNLIMITED : options.count };
    if (since && since_parse(since, &log.since_usec) < 0)
        return usage_error(argv[0], "'%s' is neither an age nor a date", since);
    if (event_log_read(&log, events) < 0)
        return EXIT_FAILURE;

    _cleanup_(status_reply_done) StatusReply reply = { 0 };
    current_status_get(&reply, &options, events != NULL);
    if (options.target[0] && log.n_records == 0 && !log.has_more && reply.status.n_workloads == 0) {
        log_error("no event names '%s', and it is not governed now", options.target);
        return EXIT_FAILURE;
    }
    return options.json ? why_print_json(&log, &reply) : why_print(&log, &reply);
}
