#include "cmd/run/run.h"

#include <stdio.h>

#include "cmd/run/jobs/jobs.h"
#include "cmd/run/launch.h"
#include "cmd/run/recorder.h"
#include "cmd/run/summary/oom-watch.h"
#include "cmd/run/summary/summary.h"
#include "cmd/run/swap/temp-swap.h"
#include "control/server.h"
#include "engine/reclaim.h"
#include "linux/log.h"
#include "policy/policy-file.h"

static int policy_get(const RunOptions *options, Policy **ret)
{
    _cleanup_(text_done) Text faults = { 0 };
    PolicySource source = {
        .policy = options->policy, .name = options->command[0], .settings = options->settings, .for_run = true
    };
    int r = policy_load(&source, ret, &faults);
    if (r < 0)
        fputs(text_string(&faults), stderr);
    return r;
}

/* Each logs its own errors. */
static int features_attach(Launch *launch, const RunOptions *options)
{
    /* The latest is called first: the coroner's findings reach the closing words, and those the recorder. */
    int r = options->record ? recorder_attach(launch, options->record) : 0;
    if (r < 0)
        return r;
    if (summary_attach(launch, options->strict) < 0 || oom_watch_attach(launch) < 0 ||
        reclaimer_attach(launch->workload) < 0)
        return log_errno(-ENOMEM, "cannot start");
    r = options->socket ? control_attach(launch->workload, options->socket) : 0;
    if (r < 0)
        return log_errno(r, "cannot listen on %s", options->socket);
    r = jobs_attach(launch);
    return r < 0 ? r : temp_swap_attach(launch);
}

static int run(const RunOptions *options, Policy *policy)
{
    _cleanup_(engine_done) Engine engine = { 0 };
    _cleanup_(launch_done) Launch launch = { 0 };

    int r = engine_init(&engine);
    if (r < 0)
        policy_free(policy);
    else
        r = launch_init(&launch, &engine, policy, options->command);
    if (r < 0)
        return log_errno(r, "cannot start");

    engine.output.verbosity = options->verbosity;
    r = options->events ? output_open_events(&engine.output, engine.event, options->events) : 0;
    if (r < 0)
        return log_errno(r, "cannot write events to %s", options->events);

    r = features_attach(&launch, options);
    return r < 0 ? r : launch_run(&launch, options->backend);
}

int run_command(const RunOptions *options)
{
    Policy *policy;
    int r = policy_get(options, &policy);
    if (r >= 0)
        r = run(options, policy);
    return r < 0 ? EXIT_OWN_FAILURE : r;
}
