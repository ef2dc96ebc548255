/* memgov release: undoes the freezes and limits that a crashed daemon left in its cgroups. */
#include "cmd/options.h"
#include "cmd/service/priority/oom-score.h"
#include "cmd/service/shed/shedder.h"
#include "cmd/verbs.h"
#include "engine/state-file.h"
#include "linux/cgroup/subtree.h"
#include "linux/log.h"
#include "sources/source.h"

static const Usage usage = {
    "release [OPTION...]",
    "Thaws every worker of a daemon that has died, lifts their memory.high, and starts the\n"
    "services that it had stopped.\n"
    "memgov.service and the init scripts run this when the daemon has ended.",
    .operands = OPERANDS_NONE,
};

static void lift_visit(_unused_ const char *workload, const char *top, void *userdata)
{
    int *error = userdata, r = subtree_lift(top);
    if (r < 0)
        *error = log_errno(r, "cannot lift the limits in cgroup %s", top);
}

static void dismantle_visit(const char *workload, const char *top, void *userdata)
{
    int *error = userdata, r = subtree_dismantle(top);
    if (r < 0)
        *error = log_errno(r, "cannot remove cgroup %s", top);
    else
        mark_remove(workload);
}

static int services_start(void)
{
    _cleanup_(engine_done) Engine engine = { 0 };
    _cleanup_(shedder_done) Shedder shedder = { 0 };
    int r = engine_init(&engine);
    if (r >= 0)
        r = shedder_init(&shedder, &engine);
    return r < 0 ? log_errno(r, "cannot start the services that the daemon stopped") : 0;
}

int verb_release(int argc, char **argv)
{
    bool all = false;
    const Option table[] = {
        { "all", 0, NULL,
          "Also remove the hard limits and the cgroups, and give units their own MemoryMax= back, as a clean "
          "stop does",
          .flag = &all },
        { 0 },
    };
    int status = options_parse(&usage, table, argc, argv);
    if (status >= 0)
        return status;

    if (daemon_is_running()) {
        log_error("the daemon is running; use 'memgov pause', or stop it, which releases everything");
        return EXIT_FAILURE;
    }

    int error = 0, r = marks_visit(all ? dismantle_visit : lift_visit, &error);
    if (r < 0)
        log_errno(r, "cannot read " RUNTIME_DIRECTORY);
    oom_scores_release();
    if (limit_marks_exist(UNIT_MEMORY_LOW) && sources_release_units(UNIT_MEMORY_LOW) < 0)
        error = -EIO;
    if (shed_marks_exist() && services_start() < 0)
        error = -EIO;
    if (all && limit_marks_exist(UNIT_MEMORY_MAX) && sources_release_units(UNIT_MEMORY_MAX) < 0)
        return EXIT_FAILURE;
    return r < 0 || error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
