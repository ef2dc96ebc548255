#include "cmd/ctl/client.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/file.h"
#include "linux/log.h"

const char *count_option_parse(const char *value, void *field)
{
    return count_parse(value, field) < 0 ? "a count" : NULL;
}

int ctl_options_parse(const Usage *usage, const Option *table, int argc, char **argv, CtlOptions *options)
{
    options->socket = CONTROL_SOCKET;
    int status = options_parse(usage, table, argc, argv);
    if (status >= 0)
        return status;

    bool named = optind < argc;
    options->target = named ? argv[optind] : "";
    /* An unset shell variable must not come to mean everything. */
    if (named && (!options->target[0] || strlen(options->target) > TARGET_MAX))
        return usage_error(argv[0], "a name has from 1 to %d bytes", TARGET_MAX);
    return -1;
}

Request request_of(Verb verb, const char *target)
{
    Request request = { .verb = verb };
    string_copy(request.target, sizeof(request.target), target);
    return request;
}

/* The daemon withholds the names of other users' processes. Fill in those that /proc shows to this user. */
static int names_fill(StatusReply *reply)
{
    ARRAY_FOREACH(workload, reply->status.workloads, reply->status.n_workloads)
        ARRAY_FOREACH(worker, workload->workers, workload->n_listed) {
            ProcStat stat;
            if (worker->name || worker->unit || proc_stat_read((pid_t)worker->pid, &stat) < 0)
                continue;
            if (strv_add(&reply->names, stat.comm) < 0)
                return -ENOMEM;
            worker->name = reply->names[strv_length(reply->names) - 1];
        }
    return 0;
}

int status_reply_take(StatusReply *reply, const char *socket, const char *target, uint64_t n_workers,
                      Text *cause)
{
    Request request = request_of(VERB_STATUS, target);
    request.n_workers = n_workers;
    status_reply_done(reply);

    int r = socket_ask(socket, &request, &reply->reply, cause);
    if (r < 0)
        return r;

    r = status_read(reply->reply.document.root, &reply->status);
    if (r >= 0)
        r = names_fill(reply);
    if (r < 0) {
        status_reply_done(reply);
        text_add(cause, strerror(-r));
    }
    return r;
}

void status_reply_done(StatusReply *reply)
{
    status_done(&reply->status);
    reply_done(&reply->reply);
    strv_free(reply->names);
    *reply = (StatusReply){ 0 };
}

const WorkerStatus *status_reply_worker(const StatusReply *reply)
{
    const WorkloadStatus *workload = reply->status.workloads;
    bool single = reply->status.n_workloads == 1 && workload->n_listed == 1;
    return single && workload->workers[0].next ? workload->workers : NULL;
}

TextLayout layout_for_stdout(void)
{
    struct winsize size;
    setlocale(LC_CTYPE, "");
    bool sized = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (TextLayout){ .width = sized ? size.ws_col : WIDTH_ANY };
}

bool colour_is_wanted(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && terminal && !streq(terminal, "dumb");
}

int text_print(const Text *text)
{
    int r = text->cut ? -ENOMEM : fd_write_all(STDOUT_FILENO, text->data, text->length);
    if (r < 0 && r != -EPIPE)
        log_errno(r, "cannot print");
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int layout_print(const TextLayout *layout)
{
    _cleanup_(text_done) Text text = { 0 };
    layout_write(layout, colour_is_wanted(), &text);
    return text_print(&text);
}
