/* memgov recycle, pause and resume: each sends one request to the daemon, and prints the result. */
#include "cmd/ctl/client.h"
#include "cmd/verbs.h"
#include "linux/log.h"

static const Usage recycle_usage = {
    "recycle [OPTION...] PID|UNIT\n"
    "       memgov recycle [OPTION...] --all WORKLOAD",
    "Has a worker recycled as its policy prescribes: a busy one may finish first, and no\n"
    "more than recycle.concurrency are down at once. It does not wait for the replacement.",
    "It needs root.",
    .operands = OPERANDS_ONE_OR_NONE,
};

static const Usage pause_usage = {
    "pause [OPTION...] WORKLOAD|--all",
    "Stops acting on a workload, but keeps watching it, and calls off recycles that you\n"
    "asked for. Its budget and workers.max stay hard limits, also for workers that come near\n"
    "them later, so the kernel may still kill there.\n"
    "The pause outlasts reloads and restarts of the daemon, but not a reboot.",
    "It needs root.",
    .operands = OPERANDS_ONE_OR_NONE,
};

static const Usage resume_usage = {
    "resume [OPTION...] WORKLOAD|--all",
    "Ends a pause: yours, or the one that memgov makes when replacements do not come.",
    "It needs root.",
    .operands = OPERANDS_ONE_OR_NONE,
};

static int results_print(const Reply *reply)
{
    _cleanup_(layout_done) TextLayout layout = layout_for_stdout();
    const json_t *results = json_object_get(reply->document.root, "results"), *result;
    for (size_t i = 0; (result = json_array_get(results, i)); i++)
        layout_wrapf(&layout, STYLE_PLAIN, "", "%s: %s", json_string_or(result, "workload", ""),
                     json_string_or(result, "message", ""));
    return layout_print(&layout);
}

static int request_run(Verb verb, const Usage *usage, const char *all_help, int argc, char **argv)
{
    CtlOptions options = { 0 };
    const Option table[] = {
        { "all", 'a', NULL, all_help, .flag = &options.all },
        { "json", 0, NULL, "Print the outcome as one object", .flag = &options.json },
        OPTION_SOCKET(&options),
        { 0 },
    };
    int status = ctl_options_parse(usage, table, argc, argv, &options);
    if (status >= 0)
        return status;

    bool named = options.target[0];
    if (verb == VERB_RECYCLE && !named)
        return usage_error(argv[0], "name a worker, or with --all a workload");
    if (verb != VERB_RECYCLE && named == options.all)
        return usage_error(argv[0], "give either a workload or --all");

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
    return request_run(VERB_RECYCLE, &recycle_usage, "Recycle every worker of the workload, in turn", argc,
                       argv);
}

int verb_pause(int argc, char **argv)
{
    return request_run(VERB_PAUSE, &pause_usage, "Pause every workload", argc, argv);
}

int verb_resume(int argc, char **argv)
{
    return request_run(VERB_RESUME, &resume_usage, "Resume every workload", argc, argv);
}
