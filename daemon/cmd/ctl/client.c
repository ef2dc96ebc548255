#include "cmd/ctl/client.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"

static const struct option all_options[] = {
    { "json", no_argument, NULL, 'j' },         { "all", no_argument, NULL, 'a' },
    { "socket", required_argument, NULL, 'S' }, { "events", required_argument, NULL, 'e' },
    { "since", required_argument, NULL, 's' },  { "count", required_argument, NULL, 'n' },
    { "delay", required_argument, NULL, 'd' },  { "help", no_argument, NULL, 'h' },
};

/* Returns what the value should have been, or NULL. */
static const char *option_take(CtlOptions *options, int option)
{
    options->json |= option == 'j';
    options->all |= option == 'a';
    if (option == 'S')
        options->socket = optarg;
    if (option == 'e')
        options->events = optarg;
    if (option == 's')
        options->since = optarg;
    if (option == 'n' && count_parse(optarg, &options->count) < 0)
        return "a count";
    if (option == 'd' && (time_parse(optarg, &options->delay_usec) < 0 || options->delay_usec < SECONDS(1) ||
                          options->delay_usec > HOURS(1)))
        return "a time from 1s to 1h";
    return NULL;
}

static void options_select(const Usage *usage, struct option *table, Text *letters)
{
    text_add(letters, ":");
    ARRAY_FOREACH(option, all_options, ELEMENTSOF(all_options)) {
        if (option->val != 'h' && !strv_match((char *const *)usage->options, option->name))
            continue;
        *table++ = *option;
        if (strchr("andh", option->val))
            text_addf(letters, "%c%s", option->val, option->has_arg ? ":" : "");
    }
}

int options_take(const Usage *usage, int argc, char **argv, CtlOptions *options)
{
    struct option table[ELEMENTSOF(all_options) + 1] = { 0 };
    Text letters = TEXT_FIXED(16);
    options_select(usage, table, &letters);
    options->socket = CONTROL_SOCKET;

    for (int option; (option = option_next(argc, argv, letters.data, table)) >= 0;) {
        if (option == 'h') {
            fputs(usage->help, stdout);
            return EXIT_SUCCESS;
        }
        if (option == '?')
            return EXIT_USAGE;

        const char *wanted = option_take(options, option);
        if (wanted)
            return usage_fault(argv[0], "'%s' is not %s", optarg, wanted);
    }

    bool named = usage->has_target && optind < argc;
    options->target = named ? argv[optind++] : "";
    if (optind < argc)
        return usage_fault(argv[0], "unexpected argument '%s'", argv[optind]);
    /* An unset shell variable must not come to mean everything. */
    if (named && (!options->target[0] || strlen(options->target) > TARGET_MAX))
        return usage_fault(argv[0], "a name has from 1 to %d bytes", TARGET_MAX);
    return -1;
}

Request request_of(Verb verb, const char *target)
{
    Request request = { .verb = verb };
    string_copy(request.target, sizeof(request.target), target);
    return request;
}

/* The daemon withholds the names of other users' processes. What our own /proc shows is no secret. */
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
