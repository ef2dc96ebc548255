/* memgov status */
#include <inttypes.h>

#include "cmd/ctl/client.h"
#include "cmd/verbs.h"
#include "linux/log.h"
#include "policy/policy-file.h"

#define LISTED_DEFAULT 5

static const Usage usage = {
    "Usage: memgov status [OPTION...] [WORKLOAD|UNIT|PID]\n\n"
    "Shows what the daemon governs: for each workload its memory against its budget, its\n"
    "pressure and parallelism, the last action, and the heaviest workers with their growth\n"
    "and the time left until their limit.\n\n"
    "  -n, --count N      List the N heaviest workers of each workload (default: 5)\n"
    "  -a, --all          List every worker\n"
    "      --json         Print one object, with every worker unless -n is given\n" HELP_SOCKET HELP_HELP "\n"
    "Anybody may ask, but only root sees the command lines of other users.\n"
    "The status is 1 if the daemon is not running, or does not govern what was named.\n",
    (const char *const[]){ "count", "all", "json", "socket", NULL },
    .has_target = true,
};

static void workers_show(const WorkloadStatus *workload, Page *page)
{
    _cleanup_(table_done) Table table = worker_table();
    table.indent = "  ";
    ARRAY_FOREACH(worker, workload->workers, workload->n_listed)
        worker_table_add(&table, worker, NULL, NULL);
    if (table.n_rows == 0)
        return;

    page_add(page, STYLE_PLAIN, "");
    table_show(&table, page);
    if (workload->n_unlisted > 0)
        page_wrapf(page, STYLE_FAINT, "  ", "and %" PRIu64 " more, with %s in all; --all lists them",
                   workload->n_unlisted, size_figure(workload->unlisted_weight).text);
}

static void snapshot_show(const Snapshot *snapshot, Page *page)
{
    const Status *status = &snapshot->status;
    const WorkerStatus *worker = snapshot_worker(snapshot);
    if (worker) {
        worker_status_show(worker, status->workloads->name, page);
        return;
    }

    ARRAY_FOREACH(workload, status->workloads, status->n_workloads) {
        if (workload != status->workloads)
            page_add(page, STYLE_PLAIN, "");
        workload_status_show(workload, status->time_usec, page);
        workers_show(workload, page);
    }
    if (status->n_workloads == 0)
        page_wrap(page, STYLE_PLAIN, "",
                  "Nothing is governed. Put a policy in " POLICY_DIRECTORY
                  ", and run 'systemctl reload memgov'.");
}

int status_print(const Options *options)
{
    uint64_t count = options->count == UNLIMITED && !options->json ? LISTED_DEFAULT : options->count;
    _cleanup_(snapshot_done) Snapshot snapshot = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    if (snapshot_take(&snapshot, options->socket, options->target, options->all ? UNLIMITED : count, &cause) <
        0) {
        log_error("%s", text_string(&cause));
        return EXIT_FAILURE;
    }
    if (options->json)
        return text_print(&snapshot.reply.text);

    _cleanup_(page_done) Page page = page_for_stdout();
    snapshot_show(&snapshot, &page);
    return page_print(&page);
}

int verb_status(int argc, char **argv)
{
    Options options = { .count = UNLIMITED };
    int status = options_take(&usage, argc, argv, &options);
    return status >= 0 ? status : status_print(&options);
}
