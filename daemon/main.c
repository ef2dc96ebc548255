/* The entry point of memgov: finds the verb that the first argument names, and calls it. */
#include <stdio.h>

#include "base/macro.h"
#include "cmd/verbs.h"
#include "linux/file.h"
#include "linux/log.h"
#include "linux/static/notices.h"

static const struct {
    const char *name;
    int (*function)(int argc, char **argv);
    const char *summary;
} verbs[] = {
    { "run", verb_run, "Run a command within a memory budget" },
    { "job", verb_job, "Under run: wait for room, then run a command as one worker" },
    { "daemon", verb_daemon, "Govern every workload in /etc/memgov/policies.d" },
    { "reload", verb_reload, "Have the daemon read its policies again, and wait for that" },
    { "scan", verb_scan, "List this host's services, and write a policy for each" },
    { "check", verb_check, "Validate policies, and print them as understood" },
    { "doctor", verb_doctor, "Say what this host can enforce, and how to fix the rest" },
    { "status", verb_status, "Show what the daemon governs" },
    { "top", verb_top, "The same, live" },
    { "why", verb_why, "Tell what happened to a workload, unit or PID, and why" },
    { "recycle", verb_recycle, "Recycle a worker now" },
    { "pause", verb_pause, "Stop acting on a workload, but keep watching it" },
    { "resume", verb_resume, "Act on it again" },
    { "report", verb_report, "Show where a recorded run's memory went" },
    { "suggest", verb_suggest, "Write a policy that fits a recorded run" },
    { "release", verb_release, "Lift what a dead daemon left in place" },
};

static void help(FILE *out)
{
    fputs("Usage: memgov COMMAND [OPTION...]\n\nKeeps workloads within their memory budgets.\n\n", out);
    ARRAY_FOREACH(verb, verbs, ELEMENTSOF(verbs))
        fprintf(out, "  %-9s %s\n", verb->name, verb->summary);
    fputs("\nSee 'memgov COMMAND --help' and memgov(1).\n", out);
#ifdef MEMGOV_STATIC
    fputs("This program contains libraries, some under the LGPL; see 'memgov --notices'.\n", out);
#endif
}

int main(int argc, char **argv)
{
    standard_streams_reserve();
    if (argc < 2) {
        help(stderr);
        return EXIT_USAGE;
    }
    if (streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help")) {
        help(stdout);
        return EXIT_SUCCESS;
    }
    if (streq(argv[1], "--version")) {
        puts("memgov " MEMGOV_VERSION);
        return EXIT_SUCCESS;
    }
#ifdef MEMGOV_STATIC
    if (streq(argv[1], "--notices")) {
        int r = notices_print();
        if (r < 0)
            log_errno(r, "cannot print the notices");
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    }
#endif

    ARRAY_FOREACH(verb, verbs, ELEMENTSOF(verbs))
        if (streq(verb->name, argv[1]))
            return verb->function(argc - 1, argv + 1);

    log_error("unknown command '%s'; see 'memgov --help'", argv[1]);
    return EXIT_USAGE;
}
