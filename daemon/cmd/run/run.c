#include "cmd/run/run.h"

#include <stdio.h>

#include "cmd/run/jobs/admission.h"
#include "cmd/run/jobserver/jobserver.h"
#include "cmd/run/recorder.h"
#include "cmd/run/runtimes/heap-watch.h"
#include "cmd/run/runtimes/variables.h"
#include "cmd/run/summary/oom-watch.h"
#include "cmd/run/summary/summary.h"
#include "cmd/run/swap/temp-swap.h"
#include "control/server.h"
#include "control/stats.h"
#include "linux/log.h"
#include "policy/drop-ins.h"
#include "policy/policy-file.h"

/* Until its exec the command is a copy of memgov, and any program maps some libraries. */
#define MISSED_MIN MIB(4)

typedef struct Run {
    Engine engine;
    Control control;
    Sockets sockets;

    /* The workload's source: the command's process tree, and the parts that measure or steer it. */
    Launch launch;
    Forecasts *forecasts;
    Admission *admission;
    Jobserver *jobserver; /* this and the next two may be NULL */
    TempSwap *swap;
    OomWatch *oom_watch;
    HeapWatch heap_watch;
    uint64_t rss_max, files_max; /* the most that any process was seen to have in RAM, and of files */

    /* Its features. */
    Summary summary;
    Recorder *recorder; /* or NULL */
} Run;

static Run *run_of(const Workload *workload)
{
    return CONTAINER_OF(tree_of(workload), Run, launch.tree);
}

static void run_observe(Workload *workload, bool measure_all)
{
    Run *run = run_of(workload);
    tree_observe(workload, measure_all);
    if (run->launch.restarter)
        restarter_sample(run->launch.restarter);
    if (run->swap)
        temp_swap_sample(run->swap);
    if (run->jobserver)
        jobserver_audit(run->jobserver);
    admission_sample(run->admission);
    forecasts_sample(run->forecasts);
    if (run->oom_watch)
        oom_watch_sample(run->oom_watch);
    heap_watch_sample(&run->heap_watch);
}

static void run_applied(Workload *workload)
{
    Run *run = run_of(workload);
    if (run->jobserver)
        jobserver_apply(run->jobserver);
    admission_apply(run->admission);
    if (run->launch.restarter)
        restarter_apply(run->launch.restarter);
}

static int run_signal(Workload *workload, Member *member, Reach reach, Outcome *outcome)
{
    Restarter *restarter = run_of(workload)->launch.restarter;
    return restarter ? restarter_signal(restarter, member, reach, outcome)
                     : tree_signal(workload, member, reach, outcome);
}

static void run_process_gone(Tree *tree, const Process *process)
{
    Run *run = run_of(tree->workload);
    run->rss_max = MAX(run->rss_max, process->memory.rss_max);
    run->files_max = MAX(run->files_max, process->files_max);
    heap_watch_process_gone(&run->heap_watch, process);
    if (run->oom_watch)
        oom_watch_process_gone(run->oom_watch, process);
}

static void run_member_free(Member *member)
{
    Run *run = run_of(member->workload);
    if (run->admission) {
        admission_member_gone(run->admission, member);
        forecasts_member_gone(run->forecasts, member);
    }
    if (run->launch.restarter)
        restarter_member_gone(run->launch.restarter, member);
    branch_free(member);
}

static void run_source_free(Workload *workload)
{
    Run *run = run_of(workload);
    if (run->swap)
        temp_swap_free(run->swap);
    if (run->jobserver)
        jobserver_free(run->jobserver);
    if (run->admission)
        admission_free(TAKE_PTR(run->admission));
    if (run->forecasts)
        forecasts_free(run->forecasts);
    if (run->oom_watch)
        oom_watch_free(run->oom_watch);
    heap_watch_done(&run->heap_watch);
    if (run->launch.restarter)
        restarter_free(TAKE_PTR(run->launch.restarter));
    tree_detach(&run->launch.tree);
}

static const Source run_source = {
    TREE_SOURCE_BASE,
    .signal = run_signal,
    .observe = run_observe,
    .applied = run_applied,
    .proc_event = tree_on_proc_event,
    .member_free = run_member_free,
    .free = run_source_free,
};

static void run_done(Run *run)
{
    launch_done(&run->launch);
    control_close(&run->control);
    engine_done(&run->engine);
    sockets_close(&run->sockets);
}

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

/* Takes the policy, even on failure. */
static int run_init(Run *run, const RunOptions *options, Policy *policy)
{
    Engine *engine = &run->engine;
    int r = sockets_open(&run->sockets, options->listen);
    if (r < 0) {
        policy_free(policy);
        return r;
    }

    r = engine_init(engine);
    if (r < 0)
        policy_free(policy);
    else
        r = launch_init(&run->launch, engine, policy, &run_source, options->command, &run->sockets);
    if (r < 0)
        return log_errno(r, "cannot start");

    engine->output.verbosity = options->verbosity;
    r = options->events ? output_open_events(&engine->output, engine->event, options->events) : 0;
    if (r < 0)
        return log_errno(r, "cannot write events to %s", options->events);

    if (options->policy)
        unread_drop_ins_find(options->policy, engine_report_unread, engine);

    run->heap_watch.tree = &run->launch.tree;
    run->launch.tree.process_gone = run_process_gone;
    summary_attach(&run->summary, &run->launch);
    r = options->record ? recorder_attach(&run->launch, options->record, options->name_files, &run->recorder)
                        : 0;
    if (r < 0 || !options->socket)
        return r;

    r = workload_stats_attach(run->launch.workload);
    if (r >= 0)
        r = control_open(&run->control, engine, options->socket, false);
    return r < 0 ? log_errno(r, "cannot listen on %s", options->socket) : 0;
}

static int jobs_prepare(Run *run)
{
    Launch *launch = &run->launch;
    int r = forecasts_new(launch, &run->forecasts);
    if (r >= 0)
        r = admission_new(launch, run->forecasts, &run->admission);
    if (r < 0)
        return log_errno(r, "cannot listen for 'memgov job'");

    const Policy *policy = launch->workload->policy;
    r = runtime_variables_add(launch, policy->workload.tell_runtimes ? forecasts_heaviest(run->forecasts) : 0,
                              &run->heap_watch.told);
    if (r < 0)
        return log_errno(r, "cannot start");

    if (policy->throttle.method == THROTTLE_JOBSERVER)
        r = jobserver_new(launch, &run->jobserver);
    return r < 0 ? log_errno(r, "cannot make the jobserver's fifo; set TMPDIR to a writable directory") : 0;
}

static int pressure_prepare(Launch *launch)
{
    Engine *engine = launch->workload->engine;
    const Policy *policy = launch->workload->policy;
    if (policy->relief.method != RELIEF_PRESSURE || policy_observes(policy))
        return 0;

    int r = pressure_socket_new(engine->event, NULL, &engine->pressure_socket);
    if (r < 0)
        return log_errno(r, "cannot make the socket for relief.method; set TMPDIR to a writable directory");

    /* What systemd has set is for its own file. A name without a value removes the variable. */
    r = hook_variable_add(&launch->environment, "MEMORY_PRESSURE_WATCH=%s",
                          pressure_socket_path(engine->pressure_socket));
    if (r >= 0)
        r = hook_variable_add(&launch->environment, "MEMORY_PRESSURE_WRITE");
    return r < 0 ? log_errno(r, "cannot start") : 0;
}

static int run_start(Run *run, BackendChoice choice)
{
    Tree *tree = &run->launch.tree;
    int r = jobs_prepare(run);
    if (r >= 0)
        r = pressure_prepare(&run->launch);
    if (r >= 0)
        r = temp_swap_new(&run->launch, &run->swap);
    if (r >= 0)
        r = launch_start(&run->launch, choice);
    if (r < 0)
        return r;

    if (run->swap)
        temp_swap_started(run->swap);
    if (tree->backend->enforces)
        return 0;

    r = oom_watch_new(tree, &run->oom_watch);
    return r < 0 ? log_errno(r, "cannot start") : 0;
}

/* The weight of a process that reached its peak after the last sample of it, or 0. */
static uint64_t peak_missed(const Run *run)
{
    uint64_t rss_max = run->launch.rss_max;
    return rss_max > run->rss_max + MISSED_MIN ? less_by(rss_max, MAX(run->files_max, MISSED_MIN)) : 0;
}

/* The summary needs the last OOM kills, and the recording needs the summary. */
static int run_finish(Run *run, int status, bool strict)
{
    admission_finish(run->admission, status);
    forecasts_finish(run->forecasts, status);
    if (run->oom_watch)
        oom_watch_finish(run->oom_watch, status);

    uint64_t missed = peak_missed(run);
    run_stats_add_peak(&run->summary.stats, missed);
    run->summary.stats.heap_death = heap_watch_finish(&run->heap_watch, run->launch.wait_status, missed);
    status = summary_finish(&run->summary, status, strict);
    if (run->recorder)
        recorder_finish(run->recorder, status, missed);
    return status;
}

static int run_to_end(const RunOptions *options, int *ret_interrupt)
{
    _cleanup_(run_done) Run run = { 0 };
    Policy *policy;
    int r = policy_get(options, &policy);
    if (r >= 0)
        r = run_init(&run, options, policy);
    if (r >= 0)
        r = run_start(&run, options->backend);
    if (r >= 0)
        r = launch_wait(&run.launch);
    if (r < 0)
        return EXIT_OWN_FAILURE;

    *ret_interrupt = launch_interrupt(&run.launch);
    return run_finish(&run, r, options->strict);
}

int run_command(const RunOptions *options)
{
    int interrupt = 0, status = run_to_end(options, &interrupt);

    /* A shell leaves its loop on Ctrl-C only if the command was killed by that signal. */
    if (interrupt != 0)
        die_of(interrupt);
    return status;
}
