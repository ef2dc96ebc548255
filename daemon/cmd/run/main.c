/* The options of `memgov run`. run.c does the work. */
#include "base/strv.h"
#include "cmd/options.h"
#include "cmd/run/run.h"
#include "cmd/verbs.h"

static const Usage usage = {
    "run [OPTION...] -- COMMAND [ARGUMENT...]",
    "Runs a command within a memory budget. It needs no daemon, no root and no policy file.",
    "The status is the command's, 128+N after signal N, 125 if memgov fails, and 126 or 127\n"
    "if the command cannot start.",
    .operands = OPERANDS_COMMAND,
};

static void options_done(RunOptions *options)
{
    strv_free(options->settings);
    strv_free(options->listen);
}

static const char *backend_parse(const char *value, void *field)
{
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_CGROUP] = "cgroup", [BACKEND_PROC] = "proc"
    };
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (streq(names[i], value)) {
            *(BackendChoice *)field = (BackendChoice)i;
            return NULL;
        }
    return "auto, cgroup or proc";
}

static const char *quiet_set(_unused_ const char *value, void *field)
{
    *(Verbosity *)field = VERBOSITY_QUIET;
    return NULL;
}

static const char *verbose_set(_unused_ const char *value, void *field)
{
    *(Verbosity *)field = VERBOSITY_VERBOSE;
    return NULL;
}

int verb_run(int argc, char **argv)
{
    _cleanup_(options_done) RunOptions run = { 0 };
    const Option table[] = {
        { "policy", 0, "NAME|FILE", "A preset, such as auto, make or gunicorn, or a policy file",
          .string = &run.policy },
        { "budget", 0, "SIZE", "Such as 2G or 80% (default: the tightest limit, else what is available)",
          .list = &run.settings, .prefix = "workload.budget=" },
        { "over-budget", 0, "ACTION",
          "Where the kernel does not enforce the budget: warn (the default), fail or kill",
          .list = &run.settings, .prefix = "workload.over_budget=" },
        { "set", 0, "SECTION.KEY=VALUE", "Override one key of the policy; may be repeated",
          .list = &run.settings },
        { "backend", 0, "KIND", "auto, proc, or cgroup, which refuses to fall back", .parse = backend_parse,
          .field = &run.backend },
        { "swap", 0, "KIND", "zram or file: set up swap for this run (root only)", .list = &run.settings,
          .prefix = "workload.swap=" },
        { "listen", 0, "ADDRESS", "Hold this socket, and pass it as systemd does; may be repeated",
          .list = &run.listen },
        { "events", 0, "FILE", "Write each event there, as a line of JSON", .string = &run.events },
        { "record", 0, "FILE", "Record where the memory goes, for 'memgov report'", .string = &run.record },
        { "name-files", 0, NULL, "Also record the name of the source file or target of each process",
          .flag = &run.name_files },
        { "socket", 0, "PATH", "Answer 'memgov top --socket PATH' there; status, pause and the others too",
          .string = &run.socket },
        { "strict", 0, NULL, "Fail if the kernel killed a process, even when the command hides it",
          .flag = &run.strict },
        { "quiet", 'q', NULL, "Say nothing when all goes well", .parse = quiet_set, .field = &run.verbosity },
        { "verbose", 'v', NULL, "Show routine events too", .parse = verbose_set, .field = &run.verbosity },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    run.command = argv + optind;
    if (status < 0 && run.name_files && !run.record)
        return usage_error(argv[0], "--name-files needs --record");
    STRV_FOREACH(text, run.listen) {
        const char *fault = status < 0 ? listen_address_parse(*text, &(ListenAddress){ 0 }) : NULL;
        if (fault)
            return usage_error(argv[0], "cannot listen on '%s': %s", *text, fault);
    }
    return status >= 0 ? status : run_command(&run);
}
