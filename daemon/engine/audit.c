#include "engine/audit.h"

#include "engine/workload.h"
#include "linux/init.h"
#include "policy/unused-keys.h"

/* Long enough to connect to D-Bus, to find a running pool's workers, or for a remedy to end a spike. */
#define SETTLE_USEC SECONDS(2)
/* A younger leader may still be loading its application. */
#define LEADER_START_USEC SECONDS(5)
/* A leader that has had workers may be between two of them, or fork only on demand. */
#define POOL_GAP_USEC MINUTES(1)

/* Whether a condition has held for `usec`. Asks for the step that will tell. */
static bool has_lasted(Workload *workload, uint64_t *since_usec, bool holds, uint64_t usec)
{
    uint64_t now = workload->governor.sample.now_usec;
    if (!holds || *since_usec == 0)
        *since_usec = holds ? now : 0;
    if (holds && now < *since_usec + usec)
        workload_wake_by(workload, *since_usec + usec);
    return holds && now >= *since_usec + usec;
}

static void unused_keys_audit(Workload *workload)
{
    ARRAY_FOREACH(row, unused_keys, n_unused_keys)
        if (policy_leaves_unused(workload->policy, row))
            workload_raise(workload, &(Problem){ REASON_NO_EFFECT, row->key, .fix = row->fix },
                           "%s has no effect, %s", row->key, row->why);
        else
            workload_clear(workload, REASON_NO_EFFECT, row->key);
}

static void bus_audit(Workload *workload)
{
    const Policy *policy = workload->policy;
    const Governor *governor = &workload->governor;
    sd_bus *connection = workload->engine->bus.connection;

    /* Adopted processes need systemd only to get their scope. */
    bool needed = policy->match.pool || policy->match.units ||
                  ((policy->match.command || policy->match.user) && !governor_observes(governor) &&
                   !governor->sample.enforced);
    /* Containers need it only once one of them is found to have a service. */
    if (policy->match.containers)
        needed = workload->needs_bus;
    bool missing = needed && (!connection || sd_bus_is_ready(connection) <= 0) && init_is_systemd();
    if (has_lasted(workload, &workload->audit.no_bus_usec, missing, SETTLE_USEC))
        workload_raise(workload,
                       &(Problem){ REASON_NO_BUS, .fix = "install dbus, then: systemctl start dbus" },
                       "cannot reach systemd over D-Bus, so no unit is found, limited or restarted");
    else
        workload_clear(workload, REASON_NO_BUS, NULL);
}

/* `run` has its summary for this. */
static void budget_audit(Workload *workload)
{
    const Governor *governor = &workload->governor;
    const Sample *sample = &governor->sample;
    bool raised = problems_find(workload->problems, REASON_OVER_BUDGET, "workload.budget");
    bool over = workload->engine->is_daemon && !governor_observes(governor) &&
                workload->policy->workload.budget.value != UNLIMITED &&
                sample->used > (raised ? share_of(sample->budget, THRESHOLD_HOLD) : sample->budget);
    if (!has_lasted(workload, &workload->audit.over_budget_usec, over, SETTLE_USEC)) {
        workload_clear(workload, REASON_OVER_BUDGET, "workload.budget");
        return;
    }

    const char *fix = workload->policy->recycle.method == RECYCLE_NONE
                          ? "raise workload.budget, set a recycle.method, or restart what it governs"
                          : "raise workload.budget, or restart what it governs; 'memgov why' tells why "
                            "recycling has not helped";
    workload_raise(workload, &(Problem){ REASON_OVER_BUDGET, "workload.budget", .fix = fix },
                   "workload.budget is not kept: %s is in use, %.0f%% of %s, and a hard limit that low "
                   "would kill",
                   format_size(sample->used).text, 100 * (double)sample->used / (double)sample->budget,
                   format_size(sample->budget).text);
}

/* The first of the policy's keys that does nothing without workers, or NULL. */
static const char *key_for_workers(const Policy *policy)
{
    /* Relief applies a fixed workers.high to a leader too. */
    if (policy->workers.high != UNLIMITED &&
        (policy->relief.method == RELIEF_NONE || policy_learns_high(policy)))
        return "workers.high";
    if (policy->workers.max != UNLIMITED)
        return "workers.max";
    if (policy->recycle.method != RECYCLE_NONE)
        return "recycle.method";
    return policy->workers.command ? "workers.command" : NULL;
}

static const char *no_workers_fix(const Workload *workload)
{
    if (workload->policy->workers.command)
        return "see that workers.command matches the workers' command lines";
    if (workload->engine->is_daemon && !init_is_systemd())
        return "for a service of one process, use match.command";
    return workload->engine->is_daemon
               ? "for a service of one process, use match.units with recycle.method = restart"
               : "for a command of one process, set recycle.method = restart, or only a budget";
}

static const Worker *leader_find(const Governor *governor)
{
    ACTIVE_WORKER_FOREACH(worker, governor)
        if (worker->is_leader && worker->pid > 0)
            return worker;
    return NULL;
}

/* A short command that the leader runs while it starts does not make it a pool. */
static bool leader_forks(const Governor *governor, const Worker *leader)
{
    uint64_t now = governor->sample.now_usec;
    WORKER_FOREACH(worker, governor)
        if (worker != leader &&
            (now >= leader->born_usec + LEADER_START_USEC || now >= worker->born_usec + SETTLE_USEC))
            return true;
    return false;
}

/*
 * An idle service of one process looks just like a pool that forks on demand, so having no worker is only
 * noted. It is a fault once the leader itself is past the limit that was meant for workers.
 */
static void workers_audit(Workload *workload)
{
    const Governor *governor = &workload->governor;
    const Policy *policy = workload->policy;
    Audit *audit = &workload->audit;
    const char *key = key_for_workers(policy);

    const Worker *leader = key ? leader_find(governor) : NULL;
    bool alone = leader && governor->n_workers == 1;
    if (leader && audit->forking_leader != leader->pid && leader_forks(governor, leader))
        audit->forking_leader = leader->pid;

    uint64_t age = alone ? less_by(governor->sample.now_usec, leader->born_usec) : 0;
    bool forks = alone && audit->forking_leader == leader->pid;
    if (alone && age < LEADER_START_USEC)
        workload_wake_by(workload, leader->born_usec + LEADER_START_USEC);

    uint64_t limit = MIN(policy->workers.high, policy->workers.max);
    bool idle = has_lasted(workload, &audit->no_workers_usec, alone && !forks, SETTLE_USEC);
    bool heavy = has_lasted(workload, &audit->leader_heavy_usec, alone && leader->sample.weight > limit,
                            forks ? POOL_GAP_USEC : SETTLE_USEC);

    bool present = age >= LEADER_START_USEC && (idle || heavy);
    if (!present || key != audit->workers_key)
        workload_clear(workload, REASON_NO_WORKERS, audit->workers_key);
    audit->workers_key = key;
    if (!present)
        return;

    Problem problem = { REASON_NO_WORKERS, key, no_workers_fix(workload), .minor = !heavy,
                        .routine = !heavy };
    if (heavy)
        workload_raise(
            workload, &problem,
            "%s has no effect: there is no worker, and the leader, which is never recycled, weighs "
            "%s",
            key, format_size(leader->sample.weight).text);
    else
        workload_raise(workload, &problem,
                       "%s has no effect until the leader starts a worker, and none has been seen yet", key);
}

/* `run` says once that the kernel enforces nothing, and does not go on about each key. */
static void kernel_keys_audit(Workload *workload)
{
    const Policy *policy = workload->policy;
    const Problem *unenforced = problems_find(workload->problems, REASON_NO_ENFORCEMENT, NULL);
    const char *fix =
        unenforced && unenforced->fix ? unenforced->fix : "'memgov doctor' tells how to get them";
    bool is_run = !workload->engine->is_daemon;

    if (unenforced && policy->workers.max != UNLIMITED)
        workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "workers.max", fix, .routine = is_run },
                       "workers.max is not a hard limit without cgroups");
    else
        workload_clear(workload, REASON_NO_EFFECT, "workers.max");

    /* Paging out is on by default, so only a policy that tunes it counts on it. */
    bool tuned = policy->reclaim.enabled && (policy->reclaim.start_deadline_usec > 0 ||
                                             policy->reclaim.idle_usec != policy_defaults.reclaim.idle_usec);
    Problem problem = { REASON_NO_EFFECT, "reclaim",
                        unenforced ? fix : "add swap, or remove the [reclaim] keys", .minor = is_run,
                        .routine = is_run };
    bool unable = unenforced || workload->governor.sample.swap_free == 0;
    if (has_lasted(workload, &workload->audit.no_reclaim_usec, tuned && unable, SETTLE_USEC))
        workload_raise(workload, &problem, "[reclaim] has no effect without %s",
                       unenforced ? "cgroups" : "free swap");
    else
        workload_clear(workload, REASON_NO_EFFECT, "reclaim");
}

void workload_audit(Workload *workload)
{
    unused_keys_audit(workload);
    bus_audit(workload);
    budget_audit(workload);
    workers_audit(workload);
    kernel_keys_audit(workload);
    relief_audit(workload);
}
