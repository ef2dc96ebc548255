/* memgov status: prints each workload of the daemon with its heaviest workers, or one worker. */
#include <inttypes.h>

#include "cmd/ctl/client.h"
#include "cmd/verbs.h"
#include "linux/init.h"
#include "linux/log.h"
#include "policy/policy-file.h"

#define LISTED_DEFAULT 5

static const Usage usage = {
    "status [OPTION...] [WORKLOAD|UNIT|PID]",
    "Shows what the daemon governs: for each workload its memory against its budget, its\n"
    "pressure and parallelism, the last action, and the heaviest workers with their growth\n"
    "and the time left until their limit.",
    "Anybody may ask, but only root sees the command lines of other users.\n"
    "The status is 1 if the daemon is not running, or does not govern what was named.",
    .operands = OPERANDS_ONE_OR_NONE,
};

static void workers_show(const WorkloadStatus *workload, TextLayout *layout)
{
    _cleanup_(table_done) Table table = worker_table();
    table.indent = "  ";
    ARRAY_FOREACH(worker, workload->workers, workload->n_listed)
        worker_table_add(&table, worker, NULL, NULL);
    if (table.n_rows == 0)
        return;

    layout_add(layout, STYLE_PLAIN, "");
    table_show(&table, layout);
    if (workload->n_unlisted > 0)
        layout_wrapf(layout, STYLE_FAINT, "  ", "and %" PRIu64 " more, with %s in all; --all lists them",
                     workload->n_unlisted, format_size(workload->unlisted_weight).text);
}

static void status_reply_show(const StatusReply *reply, TextLayout *layout)
{
    const Status *status = &reply->status;
    const WorkerStatus *worker = status_reply_worker(reply);
    if (worker) {
        worker_status_show(worker, status->workloads->name, layout);
        return;
    }

    daemon_problems_show(status, layout);
    ARRAY_FOREACH(workload, status->workloads, status->n_workloads) {
        if (workload != status->workloads)
            layout_add(layout, STYLE_PLAIN, "");
        workload_status_show(workload, status->time_usec, layout);
        workers_show(workload, layout);
    }
    if (status->n_workloads == 0)
        layout_wrap(layout, STYLE_PLAIN, "",
                    WITH_RELOAD("Nothing is governed. 'memgov scan' lists what runs here, and 'memgov scan "
                                "--write " POLICY_DIRECTORY "' writes a policy for each. Then run '",
                                "'."));
}

int status_print(const CtlOptions *options)
{
    uint64_t count = options->count == UNLIMITED && !options->json ? LISTED_DEFAULT : options->count;
    _cleanup_(status_reply_done) StatusReply reply = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    if (status_reply_take(&reply, options->socket, options->target, options->all ? UNLIMITED : count,
                          &cause) < 0) {
        log_error("%s", text_string(&cause));
        return EXIT_FAILURE;
    }
    if (options->json)
        return text_print(&reply.reply.text);

    _cleanup_(layout_done) TextLayout layout = layout_for_stdout();
    status_reply_show(&reply, &layout);
    return layout_print(&layout);
}

int verb_status(int argc, char **argv)
{
    CtlOptions options = { .count = UNLIMITED };
    const Option table[] = {
        { "count", 'n', "N", "List the N heaviest workers of each workload (default: 5)",
          .parse = count_option_parse, .field = &options.count },
        { "all", 'a', NULL, "List every worker", .flag = &options.all },
        { "json", 0, NULL, "Print one object, with every worker unless -n is given", .flag = &options.json },
        OPTION_SOCKET(&options),
        { 0 },
    };
    int status = ctl_options_parse(&usage, table, argc, argv, &options);
    return status >= 0 ? status : status_print(&options);
}
