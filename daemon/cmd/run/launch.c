#include "cmd/run/launch.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/strv.h"
#include "cmd/run/cgroup-setup.h"
#include "linux/cgroup/host.h"
#include "linux/file.h"
#include "linux/log.h"

/* After an interrupt nothing is frozen or throttled for this long, so that signal handlers can run. */
#define WIND_DOWN_USEC SECONDS(10)
#define LEFTOVERS_USEC MSEC(100)
/* Without cgroups there is nothing to undo at first, so a brief command is spared the guardian's fork. */
#define GUARDIAN_WAIT_USEC MSEC(20)

int launch_init(Launch *launch, Engine *engine, Policy *policy, const Source *source, char *const *argv,
                const Sockets *sockets)
{
    *launch = (Launch){ .argv = argv };
    int r = workload_new(engine, policy, &launch->workload);
    if (r < 0)
        return r;

    launch->command = (Command){ launch->workload, argv, &launch->environment, sockets, .gate_fd = -1 };
    tree_init(&launch->tree, launch->workload, source);
    inherited_find(&launch->tree);
    r = guardian_new(&engine->children, engine->event, &engine->guardian);
    if (r >= 0 && policy->recycle.method == RECYCLE_RESTART)
        r = restarter_new(&launch->tree, &launch->command, &launch->restarter);
    if (r < 0)
        return r;

    Workload *workload = launch->workload;
    workload->ceiling = host_own_limit();
    workload->fallback = host_memory_available();
    if (workload->ceiling > workload->host_total)
        workload->ceiling = UNLIMITED;
    workload->governor.sample.budget = workload_budget(workload);

    launch->tree.detailed = launch->tree.may_stop = true;
    launch->tree.keeps_orphans = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    STRV_FOREACH(variable, policy->environment)
        r = r < 0 ? r : strv_add(&launch->environment, *variable);
    return r;
}

void launch_done(Launch *launch)
{
    pgrp_signal_stop(&launch->pgrp_signal);
    strv_free(launch->environment);
    command_abandon(&launch->command);
}

static void on_command_exit(_unused_ int status, void *userdata)
{
    Launch *launch = userdata;
    const Children *children = &launch->workload->engine->children;
    launch->wait_status = children->wait_status;
    launch->rss_max = children->rss_max;
    launch->is_reaped = true;
}

static bool launch_has_ended(Launch *launch)
{
    return launch->restarter ? restarter_has_ended(launch->restarter, &launch->wait_status, &launch->rss_max)
                             : launch->is_reaped;
}

static void launch_watch_only(Launch *launch, uint64_t usec)
{
    launch->workload->watch_only_until_usec = MAX(launch->workload->watch_only_until_usec, now_usec() + usec);
    workload_step(launch->workload);
}

/* Stops memgov with the rest of the shell's job, and returns when the shell continues it. */
static void launch_suspend(Launch *launch, int signal, bool group_has_it)
{
    /* SIGCONT discards a pending stop signal, so those that we thaw need theirs again. */
    _cleanup_(pids_done) Pids thawed = { 0 };
    LIST_FOREACH(branch, launch->tree.branches)
        LIST_FOREACH(process, branch->processes)
            if (group_has_it && process->stopped && process->stat.pgrp == getpgrp())
                pids_add(&thawed, process->pid);

    launch_watch_only(launch, MSEC(250));
    ARRAY_FOREACH(pid, thawed.items, thawed.n)
        if (tree_find(&launch->tree, *pid))
            process_send(tree_find(&launch->tree, *pid), signal);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    uint64_t stopped_usec = now_usec();
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    governor_extend_deadlines(&launch->workload->governor, now_usec() - stopped_usec);
}

static int on_signal(_unused_ sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
    Launch *launch = userdata;
    int signal = (int)info->ssi_signo;
    bool group_has_it = pgrp_signal_received(&launch->pgrp_signal, signal);

    sigaddset(&launch->received, signal);
    if (signal == SIGINT || signal == SIGTERM || signal == SIGQUIT)
        launch_watch_only(launch, WIND_DOWN_USEC);

    /* The command has not been reaped, so its PID cannot have been reused. */
    if (launch->restarter)
        restarter_pass_on(launch->restarter, signal, group_has_it);
    else if (!launch->is_reaped && !(group_has_it && getpgid(launch->pid) == getpgrp()))
        kill(launch->pid, signal);

    /* Sent to memgov alone, TTIN and TTOU are meant to resize a pool. */
    if (signal == SIGTSTP || (group_has_it && (signal == SIGTTIN || signal == SIGTTOU)))
        launch_suspend(launch, signal, group_has_it);
    return 0;
}

static int signals_pass_on(Launch *launch)
{
    static const int signals[] = { SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                   SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT };
    int r = 0;
    ARRAY_FOREACH(signal, signals, ELEMENTSOF(signals))
        r = r < 0 ? r : engine_on_signal(launch->workload->engine, *signal, on_signal, launch);

    /* The kernel drops what PID 1 does not handle, and an image's STOPSIGNAL may be one of these. */
    for (int signal = SIGRTMIN; getpid() == 1 && signal <= SIGRTMAX; signal++)
        r = r < 0 ? r : engine_on_signal(launch->workload->engine, signal, on_signal, launch);
    return r;
}

static void start_report(Launch *launch, Worker *leader, const Text *why_not)
{
    Workload *workload = launch->workload;

    Decision start = { ACTION_START,   REASON_STARTED, leader, leader->pid, basename(launch->argv[0]),
                       .routine = true };
    workload_report(workload, &start, NULL);
    if (!launch->tree.backend->enforces && !governor_observes(&workload->governor))
        workload_raise_unenforced(workload, why_not->length > 0 ? why_not->data : NULL);
}

static int command_place(Launch *launch, BackendChoice choice)
{
    Workload *workload = launch->workload;
    Text why_not = TEXT_FIXED(2 * PATH_MAX);
    CgroupPath top;

    /* A user can move later starts into a new scope only from within it. */
    pid_t placeholder = launch->restarter && geteuid() != 0 ? getpid() : launch->pgrp_signal.pid;
    bool wanted = choice != BACKEND_PROC && !governor_observes(&workload->governor);
    bool placed =
        wanted && cgroup_setup_prepare(launch->pid, placeholder, workload->policy->name, &top, &why_not) >= 0;
    if (wanted && !placed && choice == BACKEND_CGROUP) {
        log_error("cannot use the cgroup back end: %s", why_not.data);
        return -EOPNOTSUPP;
    }

    int r = tree_attach(&launch->tree, launch->restarter ? 0 : launch->pid,
                        placed ? &backend_cgroup : &backend_proc, top.text);
    Branch *branch = launch->tree.leader;
    if (r >= 0 && launch->restarter)
        r = restarter_add(launch->restarter, placed ? top.text : NULL, &branch);
    if (r < 0)
        return log_errno(r, "cannot watch the command in /proc, which must be mounted");

    /* The command has not been released and has no children yet, so no scan is needed. */
    branch->top->placed = branch == launch->tree.leader;
    launch->tree.rescan = false;
    launch->tree.scanned_last_pid = proc_last_pid();
    start_report(launch, &branch->member.worker, &why_not);
    return 0;
}

int launch_start(Launch *launch, BackendChoice choice)
{
    Engine *engine = launch->workload->engine;
    int r = signals_pass_on(launch);

    /* The forks come together, since after each one memgov must copy every page that it writes to. */
    if (r >= 0 && choice != BACKEND_PROC && !cgroup_prepare())
        r = guardian_start(engine->guardian);
    if (r >= 0)
        r = pgrp_signal_start(&launch->pgrp_signal, &engine->children);
    if (r >= 0)
        r = launch->pid = launch->restarter ? restarter_fork(launch->restarter)
                                            : command_fork(&launch->command, NULL, on_command_exit, launch);
    r = r < 0 ? log_errno(r, "cannot start the command") : command_place(launch, choice);
    if (r < 0)
        child_end(&engine->children, launch->pid);
    return r;
}

/* Processes that end together with the command must not be reported as left running. */
static void leftovers_await(Launch *launch)
{
    uint64_t deadline = now_usec() + LEFTOVERS_USEC;
    while (launch->tree.processes.n > 0 && now_usec() < deadline)
        if (sd_event_run(launch->workload->engine->event, less_by(deadline, now_usec())) < 0)
            return;
}

int launch_wait(Launch *launch)
{
    Workload *workload = launch->workload;
    workload_step(workload);
    command_release(&launch->command);

    /* Not sd_event_loop(): after its exit, the last step could not add the event sources it may need. */
    int r = 0;
    uint64_t guardian_usec = now_usec() + GUARDIAN_WAIT_USEC;
    while (!launch_has_ended(launch) && (r >= 0 || r == -ENOMEM)) {
        if (now_usec() >= guardian_usec)
            guardian_start(workload->engine->guardian);
        r = sd_event_run(workload->engine->event, NEVER);
    }
    if (!launch_has_ended(launch))
        return log_errno(r, "the event loop failed, and the command runs on ungoverned");

    launch_watch_only(launch, WIND_DOWN_USEC);
    leftovers_await(launch);
    return exit_status_of(launch->wait_status);
}

int launch_interrupt(const Launch *launch)
{
    int signal = WIFSIGNALED(launch->wait_status) ? WTERMSIG(launch->wait_status) : 0;
    return (signal == SIGINT || signal == SIGQUIT) && sigismember(&launch->received, signal) ? signal : 0;
}
