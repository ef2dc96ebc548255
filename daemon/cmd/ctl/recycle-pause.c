/* memgov recycle, pause and resume: the operator's own hand. */
#include "cmd/ctl/client.h"
#include "cmd/verbs.h"
#include "linux/log.h"

#define HELP_COMMON \
    "      --json         Print the outcome as one object\n" HELP_SOCKET HELP_HELP "\nIt needs root.\n"

static const char *const helps[N_VERBS] = {
    [VERB_RECYCLE] =
        "Usage: memgov recycle [OPTION...] PID|UNIT\n"
        "       memgov recycle [OPTION...] --all WORKLOAD\n\n"
        "Has a worker recycled as its policy prescribes: a busy one may finish first, and no\n"
        "more than recycle.concurrency are down at once. It does not wait for the replacement.\n\n"
        "  -a, --all          Recycle every worker of the workload, in turn\n" HELP_COMMON,
    [VERB_PAUSE] = "Usage: memgov pause [OPTION...] WORKLOAD|--all\n\n"
                   "Stops acting on a workload, but keeps watching it, and calls off recycles that you\n"
                   "asked for. Its budget and workers.max stay hard limits, also for workers that come near\n"
                   "them later, so the kernel may still kill there.\n"
                   "The pause outlasts reloads and restarts of the daemon, but not a reboot.\n\n"
                   "  -a, --all          Pause every workload\n" HELP_COMMON,
    [VERB_RESUME] = "Usage: memgov resume [OPTION...] WORKLOAD|--all\n\n"
                    "Ends a pause: yours, or the one that memgov makes when replacements do not come.\n\n"
                    "  -a, --all          Resume every workload\n" HELP_COMMON,
};

static int results_print(const Reply *reply)
{
    _cleanup_(layout_done) TextLayout layout = layout_for_stdout();
    for (const Json *result = json_first(reply->document.root, "results"); result; result = result->next)
        layout_wrapf(&layout, STYLE_PLAIN, "", "%s: %s", json_string_or(result, "workload", ""),
                     json_string_or(result, "message", ""));
    return layout_print(&layout);
}

static int order_give(Verb verb, int argc, char **argv)
{
    const Usage usage = { helps[verb], (const char *const[]){ "all", "json", "socket", NULL }, true };
    CtlOptions options = { 0 };
    int status = options_take(&usage, argc, argv, &options);
    if (status >= 0)
        return status;

    bool named = options.target[0];
    if (verb == VERB_RECYCLE && !named)
        return usage_fault(argv[0], "name a worker, or with --all a workload");
    if (verb != VERB_RECYCLE && named == options.all)
        return usage_fault(argv[0], "give either a workload or --all");

    _cleanup_(reply_done) Reply reply = { 0 };
    _cleanup_(text_done) Text cause = { 0 };
    Request request = request_of(verb, options.target);
    request.all = options.all;
    if (socket_ask(options.socket, &request, &reply, &cause) < 0) {
        log_error("%s", text_string(&cause));
        return EXIT_FAILURE;
    }
    return options.json ? text_print(&reply.text) : results_print(&reply);
}

int verb_recycle(int argc, char **argv)
{
    return order_give(VERB_RECYCLE, argc, argv);
}

int verb_pause(int argc, char **argv)
{
    return order_give(VERB_PAUSE, argc, argv);
}

int verb_resume(int argc, char **argv)
{
    return order_give(VERB_RESUME, argc, argv);
}
