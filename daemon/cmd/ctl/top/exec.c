/* memgov top: executes memgov-top on a terminal, and otherwise prints the status once. */
#include "cmd/ctl/top/exec.h"

#include <unistd.h>

#include "cmd/verbs.h"
#include "linux/log.h"

#define TOP_INSTALLED "/libexec/memgov/memgov-top"

static const Usage usage = {
    "top [OPTION...] [WORKLOAD|UNIT|PID]",
    "Shows what the daemon governs, live, with the recent history of each workload and\n"
    "worker. In a pipe, or with --json, it prints once, as 'memgov status' does.",
    "Keys:\n"
    "  Up, Down, j, k     Move; so do PgUp, PgDn, Home and End\n"
    "  Enter, Right       Open a workload, or a worker with its events\n"
    "  Esc, Left          Go back\n"
    "  w, g, t, n, p, a   Sort by weight, growth, time left, name, PID or age; r reverses\n"
    "  q                  Quit",
    .operands = OPERANDS_ONE_OR_NONE,
};

static const char *delay_parse(const char *value, void *field)
{
    uint64_t *usec = field;
    return time_parse(value, usec) < 0 || *usec < SECONDS(1) || *usec > HOURS(1) ? "a time from 1s to 1h"
                                                                                 : NULL;
}

int top_options_take(int argc, char **argv, CtlOptions *ret)
{
    *ret = (CtlOptions){ .delay_usec = SECONDS(1) };
    const Option table[] = {
        { "delay", 'd', "TIME", "Between two updates, from 1s to 1h (default: 1s)", .parse = delay_parse,
          .field = &ret->delay_usec },
        { "json", 0, NULL, "Print one object", .flag = &ret->json },
        OPTION_SOCKET(ret),
        { 0 },
    };
    return ctl_options_parse(&usage, table, argc, argv, ret);
}

/* Looks beside this program (a build tree), then relative to it (a moved prefix), then under the prefix. */
static int top_execute(char **argv)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
        static const char *const places[] = { "/memgov-top", "/.." TOP_INSTALLED };
        ARRAY_FOREACH(place, places, ELEMENTSOF(places)) {
            Text path = TEXT_FIXED(PATH_MAX + sizeof(TOP_INSTALLED) + 4);
            text_addf(&path, "%.*s%s", (int)(basename(self) - self) - 1, self, *place);
            execv(path.data, argv);
        }
    }
    execv(MEMGOV_PREFIX TOP_INSTALLED, argv);
#ifdef MEMGOV_STATIC
    log_error("the static program has no 'top'; 'memgov status' shows the same figures");
#else
    log_errno(-errno, "cannot run " MEMGOV_PREFIX TOP_INSTALLED);
#endif
    return EXIT_FAILURE;
}

int verb_top(int argc, char **argv)
{
    CtlOptions options;
    int status = top_options_take(argc, argv, &options);
    if (status >= 0)
        return status;

    const char *terminal = getenv("TERM");
    if (!options.json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal &&
        !streq(terminal, "dumb"))
        return top_execute(argv);

    options.count = UNLIMITED;
    return status_print(&options);
}
