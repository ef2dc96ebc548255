#include "cmd/run/restart/restart.h"

#include <unistd.h>

#include "cmd/run/restart/instance.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/timer.h"

#define FORK_RETRY_USEC SECONDS(1)
/* A JVM only prints its threads at SIGQUIT. A command that has outlived it for this long was not stopping. */
#define QUIT_USEC SECONDS(10)
/* A master that gives up when it loses a worker does so at once. */
#define GIVES_UP_USEC SECONDS(2)

struct Restarter {
    Tree *tree;
    Command *command;
    char *leader_cgroup; /* or NULL */
    sd_event_source *timer;

    Instance *instances;
    Instance *current;   /* it serves, or was the last to */
    Instance *successor; /* it was started beside that one; or NULL */

    ReadySign best_sign; /* that any has given */
    bool keeps_whole;    /* the command has turned out not to replace its workers */
    uint64_t stops_until_usec;
    int stop_signal;
    uint64_t retry_usec, rss_max;
};

static bool restarter_stops(const Restarter *restarter)
{
    return now_usec() < restarter->stops_until_usec;
}

static bool pool_has_just_lost_worker(const Recycle *recycle)
{
    ARRAY_FOREACH(replacement, recycle->replacements, recycle->n_replacements)
        if (!replacement->closed && !replacement->is_command && !replacement->new_worker &&
            (replacement->gone_usec == 0 || now_usec() < replacement->gone_usec + GIVES_UP_USEC))
            return true;
    return false;
}

/* From now on, a worker that grows has the whole command restarted. */
static void pool_distrust(Restarter *restarter)
{
    Governor *governor = &restarter->tree->workload->governor;
    restarter->keeps_whole = true;
    recycle_forget(governor, 0);
    recycle_resume(governor);
}

static void on_instance_exit(_unused_ int status, void *userdata)
{
    Instance *instance = userdata;
    Restarter *restarter = instance->userdata;
    Workload *workload = restarter->tree->workload;
    instance->is_reaped = true;
    instance->wait_status = workload->engine->children.wait_status;
    restarter->rss_max = MAX(restarter->rss_max, workload->engine->children.rss_max);
    tree_measure_again(restarter->tree, 0);
    if (instance != restarter->current || instance->is_recycled)
        return;

    if (restarter_stops(restarter)) {
        restarter->stops_until_usec = NEVER;
        instance_dismiss(instance);
    } else if (restarter->successor) {
        instance->is_recycled = true;
        if (!instance_overlaps(instance))
            instance_dismiss(instance);
    } else if (pool_has_just_lost_worker(&workload->governor.recycle)) {
        instance->is_recycled = true;
        instance_dismiss(instance);
        pool_distrust(restarter);
    } else {
        restarter->stops_until_usec = NEVER;
    }
}

static void instance_remove(Restarter *restarter, Instance *instance)
{
    LIST_REMOVE(restarter->instances, instance);
    instance_free(instance);
}

static int replacement_start(Restarter *restarter)
{
    Workload *workload = restarter->tree->workload;
    const char *name = basename(restarter->command->argv[0]);
    Instance *instance = NULL;
    int r = instance_fork(restarter->command, on_instance_exit, restarter, &instance);
    if (r < 0)
        return r;
    LIST_PREPEND(restarter->instances, instance);

    /* The step moves it on from there, to a cgroup of its own. */
    r = restarter->leader_cgroup ? cgroup_attach(restarter->leader_cgroup, instance->pid) : 0;
    if (r < 0)
        workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot give process %d a cgroup",
                                  instance->pid);
    r = instance_add(instance, restarter->tree, name);
    if (r < 0) {
        command_abandon(restarter->command);
        instance_remove(restarter, instance);
        return r;
    }

    Decision decision = { ACTION_START,
                          REASON_REPLACING,
                          instance_worker(instance),
                          instance->pid,
                          name,
                          .from = (unsigned)restarter->current->pid,
                          .routine = true };
    workload_report(workload, &decision, NULL);
    restarter->successor = instance;
    workload_step(workload);
    command_release(restarter->command);
    return 0;
}

/* Without the sockets or the room for two, the old one must be gone first. */
static bool replacement_is_wanted(const Restarter *restarter)
{
    const Instance *current = restarter->current;
    return !restarter->successor && !restarter_stops(restarter) &&
           (current->is_recycled ? !instance_is_awaited(current) : instance_overlaps(current));
}

static int on_start_due(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Restarter *restarter = userdata;
    int r = replacement_is_wanted(restarter) ? replacement_start(restarter) : 0;
    if (r < 0) {
        workload_warn_ratelimited(restarter->tree->workload, REASON_FAILED, r,
                                  "cannot start the command again");
        restarter->retry_usec = now_usec() + FORK_RETRY_USEC;
    }
    return 0;
}

pid_t restarter_fork(Restarter *restarter)
{
    int r = instance_fork(restarter->command, on_instance_exit, restarter, &restarter->current);
    restarter->instances = restarter->current;
    return r < 0 ? r : restarter->current->pid;
}

int restarter_add(Restarter *restarter, const char *cgroup, Branch **ret)
{
    if (cgroup && !(restarter->leader_cgroup = strdup(cgroup_child(cgroup, SUBTREE_LEADER).text)))
        return -ENOMEM;

    int r = instance_add(restarter->current, restarter->tree, basename(restarter->command->argv[0]));
    *ret = restarter->current->branch;
    return r;
}

/* A replacement must show as much as any before it has. */
static Readiness instance_readiness(const Instance *instance, ReadySign best)
{
    if (best == SIGN_NONE)
        return READINESS_UNKNOWN;
    return instance->ready.sign >= best ? READINESS_SHOWN : READINESS_AWAITED;
}

void restarter_sample(Restarter *restarter)
{
    const Governor *governor = &restarter->tree->workload->governor;
    if (governor->recycle.unreplaced_usec > 0)
        pool_distrust(restarter);

    LIST_FOREACH(instance, restarter->instances) {
        Worker *worker = instance_worker(instance);
        if (!worker)
            continue;

        ready_watch_sample(&instance->ready);
        restarter->best_sign = MAX(restarter->best_sign, instance->ready.sign);
        instance->branch->whole |= restarter->keeps_whole;
        worker->sample.readiness = instance_readiness(instance, restarter->best_sign);
        worker->sample.sockets_held = restarter->command->sockets->n > 0 && !restarter_stops(restarter);
        /* One that has ended by itself, or has yet to take over, is not one to restart. */
        bool may_restart = instance == restarter->current && !worker->sample.top_gone;
        worker->sample.blocked = may_restart ? REASON_NONE : REASON_ASKING;
    }
}

int restarter_signal(Restarter *restarter, Member *member, Reach reach, Outcome *outcome)
{
    Instance *current = restarter->current;
    if (!member || &member->worker != instance_worker(current) || current->is_told ||
        !worker_was_told(&member->worker))
        return tree_signal(restarter->tree->workload, member, reach, outcome);

    /* If the signal cannot be sent, the kill at the end of the grace may fail too, and then it is replaced.
     */
    current->is_recycled = true;
    instance_tell(current, outcome);
    return 0;
}

/* When the overlap is over, the successor has either taken over, or failed. */
static void successor_follow(Restarter *restarter)
{
    Instance *successor = restarter->successor;
    const Worker *worker = successor ? instance_worker(successor) : NULL;
    if (!successor || (instance_overlaps(restarter->current) && !restarter->current->is_recycled))
        return;

    restarter->successor = NULL;
    bool runs = worker && !successor->is_reaped && !worker_was_told(worker);
    if (runs && restarter->current->is_recycled && !restarter_stops(restarter))
        restarter->current = successor;
    else
        instance_dismiss(successor);
}

void restarter_apply(Restarter *restarter)
{
    const Workload *workload = restarter->tree->workload;
    successor_follow(restarter);

    LIST_FOREACH(instance, restarter->instances) {
        const Worker *worker = instance_worker(instance);
        if (worker && worker_was_told(worker) && instance->is_told)
            instance_tell_leftovers(instance);
        else if (worker && worker_was_told(worker))
            instance_tell(instance, &(Outcome){ .signal = workload->policy->recycle.signal });
        else if (instance_is_gone(instance) && instance != restarter->current &&
                 instance != restarter->successor)
            instance_remove(restarter, instance);
    }
    if (replacement_is_wanted(restarter))
        timer_arm(restarter->timer,
                  MAX(workload->governor.recycle.command.next_start_usec, restarter->retry_usec));
}

void restarter_member_gone(Restarter *restarter, const Member *member)
{
    LIST_FOREACH(instance, restarter->instances) {
        if (instance_worker(instance) == &member->worker) {
            instance->ready.branch = instance->branch = NULL;
            sockets_revive(restarter->command->sockets);
            workload_wake(restarter->tree->workload);
        }
    }
}

void restarter_pass_on(Restarter *restarter, int signal, bool group_has_it)
{
    const Instance *current = restarter->current;
    bool is_stop = signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
    if (is_stop) {
        bool is_sure = signal != SIGQUIT || current->is_recycled;
        restarter->stop_signal = signal;
        restarter->stops_until_usec =
            MAX(restarter->stops_until_usec, is_sure ? NEVER : now_usec() + QUIT_USEC);
    }

    /* Many servers abort at a second signal to stop. One that has not been reaped still has its PID. */
    LIST_FOREACH(instance, restarter->instances) {
        bool is_meant = instance->is_told
                            ? is_stop && signal != restarter->tree->workload->policy->recycle.signal
                            : instance == current || !is_stop;
        if (is_meant && !instance->is_reaped && !(group_has_it && getpgid(instance->pid) == getpgrp()))
            kill(instance->pid, signal);
    }
}

bool restarter_has_ended(const Restarter *restarter, int *ret_wait_status, uint64_t *ret_rss_max)
{
    const Instance *current = restarter->current;
    if (restarter->stops_until_usec != NEVER || restarter->successor)
        return false;
    /* What a command leaves running when it ends by itself is reported, as in any run. */
    LIST_FOREACH(instance, restarter->instances) {
        const Worker *worker = instance_worker(instance);
        bool is_leaving = !worker || worker_was_told(worker);
        if (is_leaving ? instance_is_awaited(instance) : !instance->is_reaped)
            return false;
    }

    /* The status of one that memgov had to kill for a restart is not the answer to a stop. */
    bool was_killed = current->is_recycled && exit_status_of(current->wait_status) == STATUS_KILLED;
    *ret_wait_status =
        was_killed || !current->is_reaped ? W_EXITCODE(0, restarter->stop_signal) : current->wait_status;
    *ret_rss_max = restarter->rss_max;
    return true;
}

int restarter_new(Tree *tree, Command *command, Restarter **ret)
{
    Restarter *restarter = *ret = calloc(1, sizeof(Restarter));
    if (!restarter)
        return -ENOMEM;

    restarter->tree = tree;
    restarter->command = command;
    return timer_new(tree->workload->engine->event, on_start_due, restarter, &restarter->timer);
}

void restarter_free(Restarter *restarter)
{
    LIST_FOREACH(instance, restarter->instances)
        instance_remove(restarter, instance);
    sd_event_source_disable_unref(restarter->timer);
    free(restarter->leader_cgroup);
    free(restarter);
}
