#include "engine/relief.h"

#include <systemd/sd-daemon.h>

#include "base/strv.h"
#include "engine/state-file.h"
#include "engine/workload.h"
#include "linux/file.h"

#define DAEMON_SOCKET RUNTIME_DIRECTORY "/pressure"
#define START_USEC SECONDS(10) /* a younger worker may not have set its handler, or connected, yet */
#define AUDIT_USEC SECONDS(10)
#define COMMAND_ROOM MIB(32) /* what relief.command may need to start */

/* Why a worker cannot be asked. With a fix, it is a problem of the policy. Neither text names a process. */
typedef struct Obstacle {
    const char *why, *fix;
} Obstacle;

static const Obstacle no_process = { "none of its processes could be reached", NULL };
static const Obstacle is_master = { "it is a master, which may take the request for an order", NULL };
static const Obstacle no_room = { "starting relief.command could pass the limit that memgov runs under",
                                  NULL };
static const Obstacle not_caught = {
    "the process has no handler for relief.signal, so that is not sent",
    "give it a handler, or choose another relief.method",
};
static const Obstacle no_socket = {
    "memgov cannot listen on " DAEMON_SOCKET,
    "see that nothing else is at that path, then: memgov reload",
};
static const Obstacle service_not_watching = {
    "no process of the worker is connected to " DAEMON_SOCKET,
    "set MEMORY_PRESSURE_WATCH to that path in the service, and restart it; each worker must connect itself",
};
static const Obstacle command_not_watching = {
    "no process of the worker is connected to MEMORY_PRESSURE_WATCH",
    "have each worker connect itself, or choose another relief.method",
};

/* The processes that a request goes to. */
typedef struct Target {
    Pids pids; /* all of the worker's */
    pid_t pid; /* the one that gets the signal, or is named to the command */
    ProcStat stat;
} Target;

static void target_done(Target *target)
{
    pids_done(&target->pids);
}

/* A master's workers are its forks, or run its program anew. */
static bool is_worker_of(const ProcStat *stat, const Target *master)
{
    return stat->ppid == master->pid && (stat->forked || streq(stat->comm, master->stat.comm));
}

/* Moves the target to its heaviest process, or to the heaviest worker of the one that it is at. */
static bool target_move(Target *target, bool down)
{
    Target from = *target;
    uint64_t most = 0;
    ARRAY_FOREACH(pid, target->pids.items, target->pids.n) {
        ProcStat stat;
        ProcMemory memory;
        if (proc_stat_read(*pid, &stat) < 0 || (down && !is_worker_of(&stat, &from)) ||
            proc_memory_read(stat.thread, &memory) < 0 || memory.anonymous + memory.swapped <= most)
            continue;
        most = memory.anonymous + memory.swapped;
        target->pid = *pid;
        target->stat = stat;
    }
    return most > 0;
}

static bool target_leads_pool(const Target *target, const Member *member)
{
    if (!member->worker.is_leader && !member->worker.is_command)
        return false;

    ProcStat stat;
    WORKER_FOREACH(worker, &member->workload->governor)
        if (worker->pid > 0 && proc_stat_read(worker->pid, &stat) == 0 && is_worker_of(&stat, target))
            return true;
    return false;
}

static const Obstacle *watchers_find(const Engine *engine, const Target *target)
{
    if (!engine->pressure_socket)
        return &no_socket;
    ARRAY_FOREACH(pid, target->pids.items, target->pids.n)
        if (pressure_socket_has(engine->pressure_socket, *pid))
            return NULL;
    return engine->is_daemon ? &service_not_watching : &command_not_watching;
}

/* The top process may be a wrapper, so the request goes to the one that holds the memory. */
static const Obstacle *target_find(Member *member, Target *target)
{
    const Workload *workload = member->workload;
    const Policy *policy = workload->policy;
    if (workload->source->member_pids(member, &target->pids) < 0 || target->pids.n == 0)
        return &no_process;
    if (policy->relief.method == RELIEF_PRESSURE)
        return watchers_find(workload->engine, target);

    if (!target_move(target, false))
        return &no_process;
    target_move(target, true);
    if (target_leads_pool(target, member))
        return &is_master;

    if (policy->relief.method == RELIEF_SIGNAL)
        return proc_handles_signal(target->pid, policy->relief.signal) ? NULL : &not_caught;
    /* In a container, the command's memory counts with the workload's. */
    bool is_tight = !workload->engine->is_daemon &&
                    less_by(workload->ceiling, workload->governor.sample.used) < COMMAND_ROOM;
    return is_tight ? &no_room : NULL;
}

static void obstacle_note(Workload *workload, const Worker *worker, const Obstacle *obstacle)
{
    ReliefAudit *audit = &workload->relief_audit;
    if (obstacle && obstacle->fix) {
        audit->unreached = worker->pid;
        workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "relief.method", .fix = obstacle->fix },
                       "relief.method has no effect: %s", obstacle->why);
    } else if (audit->unreached == worker->pid) {
        audit->unreached = 0;
        workload_clear(workload, REASON_NO_EFFECT, "relief.method");
    }
}

static void on_command_exit(int status, void *userdata)
{
    Member *member = userdata;
    Workload *workload = member->workload;
    relief_answer(&member->worker, status == 0, now_usec());
    workload_wake(workload);
    if (status == 0)
        workload_clear(workload, REASON_HOOK_FAILED, "relief.command");
    if (status == 0 || member->worker.recycle.phase != PHASE_RUNNING)
        return;

    Text end = TEXT_FIXED(128);
    if (status == -ETIMEDOUT)
        text_add(&end, "was killed after recycle.hook_timeout");
    else
        hook_end_describe(status, &end);
    const char *fix = status == EXIT_NOT_FOUND ? "install what it runs, in memgov's PATH"
                                               : "run it by hand, with MEMGOV_PID set, to see why";
    workload_raise(workload, &(Problem){ REASON_HOOK_FAILED, "relief.command", .fix = fix },
                   "relief.command %s", end.data);
}

static int command_start(Member *member, const Decision *decision, const Target *target)
{
    Workload *workload = member->workload;
    const Policy *policy = workload->policy;
    Credentials user;
    int r =
        policy->relief.as_worker ? proc_credentials_read(target->pid, target->stat.start_ticks, &user) : 0;
    if (r < 0)
        return r;

    _cleanup_(strv_freep) char **variables = NULL;
    r = hook_variables_make_for(workload, decision, target->pid, target->stat.comm, &variables);
    if (r < 0)
        return r;
    return hook_start_as(&workload->engine->children, policy->relief.command, variables,
                         policy->relief.as_worker ? &user : NULL, policy->recycle.hook_timeout_usec,
                         on_command_exit, member);
}

static int request_send(Member *member, const Decision *decision, const Target *target, Outcome *outcome)
{
    const Workload *workload = member->workload;
    const Policy *policy = workload->policy;
    if (policy->relief.method == RELIEF_COMMAND)
        return command_start(member, decision, target);

    if (policy->relief.method == RELIEF_SIGNAL) {
        outcome->signal = policy->relief.signal;
        if (process_signal(target->pid, target->stat.start_ticks, -1, outcome->signal) == 0)
            outcome_add(outcome, target->pid);
    } else {
        ARRAY_FOREACH(pid, target->pids.items, target->pids.n)
            if (pressure_socket_notify(workload->engine->pressure_socket, *pid))
                outcome_add(outcome, *pid);
    }
    relief_answer(&member->worker, outcome->n_pids > 0, now_usec());
    return outcome->n_pids > 0 ? 0 : -ESRCH;
}

/* In observe mode `run` leaves the command's environment alone, so nothing can connect. */
static bool can_tell_obstacles(const Workload *workload)
{
    return workload->engine->is_daemon || workload->engine->pressure_socket ||
           workload->policy->relief.method != RELIEF_PRESSURE;
}

void relief_apply(Workload *workload, const Decision *decision)
{
    Member *member = member_of(decision->worker);
    _cleanup_(target_done) Target target = { 0 };
    const Obstacle *obstacle = can_tell_obstacles(workload) ? target_find(member, &target) : NULL;
    obstacle_note(workload, decision->worker, obstacle);

    Outcome outcome = { 0 };
    int r = obstacle || governor_observes(&workload->governor)
                ? 0
                : request_send(member, decision, &target, &outcome);
    if (!obstacle && r >= 0) {
        workload_report(workload, decision, &outcome);
        return;
    }

    Decision refusal = *decision;
    refusal.action = ACTION_WARN;
    refusal.reason = REASON_NOT_ASKED;
    refusal.detail = obstacle ? obstacle->why : r == -ESRCH ? no_process.why : strerror(-r);
    workload_report(workload, &refusal, NULL);
    relief_answer(decision->worker, false, now_usec());
    workload_wake(workload);
}

/* The worker in which the problem was found, for as long as it lives; or else the heaviest. */
static Worker *audited_find(const Workload *workload)
{
    const Governor *governor = &workload->governor;
    Worker *heaviest = NULL;
    WORKER_FOREACH(worker, governor) {
        if (!relief_applies_to(governor, worker))
            continue;
        if (worker->pid == workload->relief_audit.unreached)
            return worker;
        if (governor->sample.now_usec >= worker->born_usec + START_USEC &&
            (!heaviest || worker->sample.weight > heaviest->sample.weight))
            heaviest = worker;
    }
    return heaviest;
}

void relief_audit(Workload *workload)
{
    const Governor *governor = &workload->governor;
    ReliefAudit *audit = &workload->relief_audit;
    if (workload->policy->relief.method == RELIEF_NONE)
        return;

    if (governor->relief.n_exits >= RELIEF_EXITS_MAX)
        workload_raise(workload,
                       &(Problem){ REASON_NO_EFFECT, "relief",
                                   .fix = "correct the handler or [relief], then: memgov resume" },
                       "no worker is asked for relief any more, since the last %d exited when they were",
                       RELIEF_EXITS_MAX);
    else
        workload_clear(workload, REASON_NO_EFFECT, "relief");

    if (governor->sample.now_usec < audit->due_usec || !can_tell_obstacles(workload))
        return;
    Worker *worker = audited_find(workload);
    audit->due_usec = governor->sample.now_usec + (worker ? AUDIT_USEC : SECONDS(1));
    if (worker) {
        _cleanup_(target_done) Target target = { 0 };
        audit->unreached = worker->pid;
        obstacle_note(workload, worker, target_find(member_of(worker), &target));
    }
}

void relief_policy_changed(Workload *workload)
{
    Engine *engine = workload->engine;
    workload->relief_audit = (ReliefAudit){ 0 };
    workload_clear(workload, REASON_NO_EFFECT, "relief");
    workload_clear(workload, REASON_NO_EFFECT, "relief.method");
    workload_clear(workload, REASON_HOOK_FAILED, "relief.command");

    /* It stays open from then on, since not every process would connect again. A failure is an obstacle. */
    if (engine->is_daemon && workload->policy->relief.method == RELIEF_PRESSURE && !engine->pressure_socket)
        pressure_socket_new(engine->event, DAEMON_SOCKET, &engine->pressure_socket);
}

void relief_connections_adopt(Engine *engine)
{
    int n = sd_listen_fds(true);
    if (n > 0 && pressure_socket_new(engine->event, DAEMON_SOCKET, &engine->pressure_socket) == 0)
        for (int i = 0; i < n; i++)
            pressure_socket_adopt(engine->pressure_socket, SD_LISTEN_FDS_START + i);
}
