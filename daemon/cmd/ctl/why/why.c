/* memgov why */
#include <time.h>

#include "base/json.h"
#include "cmd/ctl/client.h"
#include "cmd/ctl/why/event-log-read.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"

#define EVENTS_DEFAULT 20

static const Usage usage = {
    "Usage: memgov why [OPTION...] [WORKLOAD|UNIT|PID]\n\n"
    "Tells what happened to a workload, a unit or a process, also a dead one, from the\n"
    "journal: what was seen, what was done, and who else was considered. For one that is\n"
    "still governed it adds what would happen next. It covers 'memgov run' too.\n\n"
    "  -n, --count N      Show the last N events (default: 20, or with --since all)\n"
    "  -a, --all          Show every event\n"
    "      --since TIME   Leave out older events: an age such as 12h, or '2030-01-31 22:00'\n"
    "      --events FILE  Read a file of 'memgov run --events' instead of the journal\n"
    "      --json         Print one object\n" HELP_SOCKET HELP_HELP "\n"
    "The daemon's records can be read by root, and by the group systemd-journal.\n"
    "The status is 1 if nothing is known of what was named.\n",
    (const char *const[]){ "count", "all", "since", "events", "json", "socket", NULL },
    .has_target = true,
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

static int story_read(Story *story, const char *events)
{
    _cleanup_(text_done) Text cause = { 0 };
    int r = events ? story_read_file(story, events, &cause) : story_read_journal(story);
    if (r < 0 && !events)
        return log_errno(r, "cannot read the journal");
    if (r < 0)
        log_error("%s", text_string(&cause));
    else if (!events && !journal_is_readable())
        log_error("%s",
                  journal_exists()
                      ? "the system's journal cannot be read; be root or in the group "
                        "systemd-journal, or use --events"
                      : "there is no journal here; give --events FILE to 'memgov run' and to 'memgov why'");
    return r;
}

/* Asks the daemon, unless the story is of a file. It is no fault that the target is not governed now. */
static void present_take(Snapshot *snapshot, const Options *options)
{
    _cleanup_(text_done) Text cause = { 0 };
    if (!options->target[0] || (options->events && streq(options->socket, CONTROL_SOCKET)))
        return;

    int r = snapshot_take(snapshot, options->socket, options->target, 0, &cause);
    if (r < 0 && r != -ECONNREFUSED && r != -EINVAL)
        log_error("%s", text_string(&cause));
}

static int why_print_json(const Story *story, const Snapshot *snapshot)
{
    _cleanup_(text_done) Text out = { 0 };
    const WorkerStatus *worker = snapshot_worker(snapshot);
    json_object_begin(&out, NULL);
    story_write_json(story, &out);
    if (snapshot->status.n_workloads > 0) {
        json_object_begin(&out, "workload");
        workload_status_write(snapshot->status.workloads, &out);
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

static int why_print(const Story *story, const Snapshot *snapshot)
{
    _cleanup_(page_done) Page page = page_for_stdout();
    const WorkerStatus *worker = snapshot_worker(snapshot);
    if (story->has_more)
        page_wrap(&page, STYLE_FAINT, "", "There are older events; --all or --since shows them.");
    story_show(story, &page);
    if (story->n_records == 0)
        page_add(&page, STYLE_PLAIN, "No events.");

    if (snapshot->status.n_workloads > 0) {
        WorkloadStatus workload = snapshot->status.workloads[0];
        workload.last.action = NULL;
        page_add(&page, STYLE_PLAIN, "");
        page_add(&page, STYLE_FAINT, "Now");
        if (worker)
            worker_status_show(worker, workload.name, &page);
        else
            workload_status_show(&workload, snapshot->status.time_usec, &page);
    }
    return page_print(&page);
}

int verb_why(int argc, char **argv)
{
    Options options = { .count = UNLIMITED };
    int status = options_take(&usage, argc, argv, &options);
    if (status >= 0)
        return status;
    if (options.count == UNLIMITED && !options.since)
        options.count = EVENTS_DEFAULT;

    _cleanup_(story_done) Story story = { options.target, .n_most = options.all ? UNLIMITED : options.count };
    if (options.since && since_parse(options.since, &story.since_usec) < 0)
        return usage_fault(argv[0], "'%s' is neither an age nor a date", options.since);
    if (story_read(&story, options.events) < 0)
        return EXIT_FAILURE;

    _cleanup_(snapshot_done) Snapshot snapshot = { 0 };
    present_take(&snapshot, &options);
    if (options.target[0] && story.n_records == 0 && !story.has_more && snapshot.status.n_workloads == 0) {
        log_error("no event names '%s', and it is not governed now", options.target);
        return EXIT_FAILURE;
    }
    return options.json ? why_print_json(&story, &snapshot) : why_print(&story, &snapshot);
}
