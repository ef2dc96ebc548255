/* memgov release */
#include "cmd/verbs.h"
#include "engine/state-file.h"
#include "linux/cgroup/subtree.h"
#include "linux/log.h"
#include "sources/units/overrides.h"

static const char usage[] =
    "Usage: memgov release [--all]\n\n"
    "Thaws every worker of a daemon that has died, and lifts their memory.high.\n"
    "memgov.service runs this each time the daemon ends.\n\n"
    "  --all   Also remove the hard limits and the cgroups, and give units their own\n"
    "          MemoryMax= back, as a clean stop does\n";

static void lift_visit(_unused_ const char *workload, const char *top, _unused_ void *userdata)
{
    subtree_lift(top);
}

static void dismantle_visit(const char *workload, const char *top, void *userdata)
{
    int *error = userdata, r = subtree_dismantle(top);
    if (r < 0)
        *error = log_errno(r, "cannot remove cgroup %s", top);
    else
        mark_remove(workload);
}

static void on_refused(_unused_ void *owner, const char *unit, const char *why)
{
    log_error("cannot restore MemoryMax= of %s: %s", unit, why);
}

static int units_restore(void)
{
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(bus_done) Bus bus = { 0 };
    int r = sd_event_new(&event);
    if (r >= 0)
        r = bus_init(&bus, event);
    if (r >= 0)
        r = bus_connect(&bus);
    if (r < 0)
        return log_errno(r, "cannot reach systemd");

    Overrides *overrides = overrides_of(&bus, on_refused);
    if (!overrides || overrides_finish(overrides) > 0)
        return log_errno(overrides ? -EIO : -ENOMEM, "some units keep memgov's MemoryMax=");
    return 0;
}

int verb_release(int argc, char **argv)
{
    bool all = argc == 2 && streq(argv[1], "--all");
    if (argc > 1 && !all) {
        bool asked = streq(argv[1], "--help") || streq(argv[1], "-h");
        fputs(usage, asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : EXIT_USAGE;
    }

    if (daemon_is_running()) {
        log_error("the daemon is running; use 'memgov pause', or stop it, which releases everything");
        return EXIT_FAILURE;
    }

    int error = 0, r = marks_visit(all ? dismantle_visit : lift_visit, &error);
    if (r < 0)
        log_errno(r, "cannot read " RUNTIME_DIRECTORY);
    if (all && limit_marks_exist() && units_restore() < 0)
        return EXIT_FAILURE;
    return r < 0 || error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
