/* memgov run */
#include <stdio.h>

#include "base/strv.h"
#include "cmd/options.h"
#include "cmd/run/run.h"
#include "cmd/verbs.h"
#include "linux/log.h"

static const char usage[] =
    "Usage: memgov run [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
    "Runs a command within a memory budget. It needs no daemon, no root and no policy file.\n\n"
    "  --policy NAME|FILE       A preset, such as gunicorn or make, or a policy file\n"
    "  --budget SIZE            Such as 2G or 80% (default: the tightest limit, else what is available)\n"
    "  --set SECTION.KEY=VALUE  Override one key of the policy; may be repeated\n"
    "  --backend KIND           auto, proc, or cgroup, which refuses to fall back\n"
    "  --swap KIND              zram or file: set up swap for this run (root only)\n"
    "  --events FILE            Write each event there, as a line of JSON\n"
    "  --record FILE            Record where the memory goes, for 'memgov report'\n"
    "  --socket PATH            Answer 'memgov top --socket PATH' there; status, pause and the others too\n"
    "  --strict                 Fail if the kernel killed a process, even when the command hides it\n"
    "  -q, --quiet              Say nothing when all goes well\n"
    "  -v, --verbose            Show routine events too\n\n"
    "The status is the command's, 128+N after signal N, 125 if memgov fails, and 126 or 127 if the\n"
    "command cannot start.\n";

static void options_done(RunOptions *options)
{
    strv_free(options->settings);
}

static int setting_add(RunOptions *options, const char *key, const char *value)
{
    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, "%s%s", key, value);
    if (text.cut || strv_add(&options->settings, text_string(&text)) < 0)
        return log_errno(-ENOMEM, "cannot take the options");
    return 0;
}

static int backend_parse(const char *text, Backend *ret)
{
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_CGROUP] = "cgroup", [BACKEND_PROC] = "proc"
    };
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        if (streq(names[i], text)) {
            *ret = (Backend)i;
            return 0;
        }
    }
    log_error("unknown back end '%s'; use auto, cgroup or proc", text);
    return -EINVAL;
}

static int option_take(RunOptions *options, int option)
{
    switch (option) {
    case 'b':
        return setting_add(options, "workload.budget=", optarg);
    case 'w':
        return setting_add(options, "workload.swap=", optarg);
    case 's':
        return setting_add(options, "", optarg);
    case 'B':
        return backend_parse(optarg, &options->backend);
    case 'p':
        options->policy = optarg;
        return 0;
    case 'e':
        options->events = optarg;
        return 0;
    case 'r':
        options->record = optarg;
        return 0;
    case 'k':
        options->socket = optarg;
        return 0;
    case 'S':
        options->strict = true;
        return 0;
    case 'q':
    case 'v':
        options->verbosity = option == 'q' ? VERBOSITY_QUIET : VERBOSITY_VERBOSE;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    default:
        return -EINVAL;
    }
}

static int options_parse(int argc, char **argv, RunOptions *options)
{
    static const struct option table[] = {
        { "policy", required_argument, NULL, 'p' },
        { "budget", required_argument, NULL, 'b' },
        { "set", required_argument, NULL, 's' },
        { "backend", required_argument, NULL, 'B' },
        { "swap", required_argument, NULL, 'w' },
        { "events", required_argument, NULL, 'e' },
        { "record", required_argument, NULL, 'r' },
        { "strict", no_argument, NULL, 'S' },
        { "quiet", no_argument, NULL, 'q' },
        { "verbose", no_argument, NULL, 'v' },
        { "socket", required_argument, NULL, 'k' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };

    for (int option; (option = option_next(argc, argv, "+:hqv", table)) >= 0;) {
        int r = option_take(options, option);
        if (r < 0)
            return r;
    }

    options->command = argv + optind;
    if (optind == argc && !options->help) {
        log_error("no command to run; see 'memgov run --help'");
        return -EINVAL;
    }
    return 0;
}

int verb_run(int argc, char **argv)
{
    _cleanup_(options_done) RunOptions options = { 0 };
    if (options_parse(argc, argv, &options) < 0)
        return EXIT_USAGE;
    if (options.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }

    return run_command(&options);
}
