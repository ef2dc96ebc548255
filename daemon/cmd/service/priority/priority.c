#include "cmd/service/priority/priority.h"

#include "base/map.h"
#include "base/strv.h"
#include "cmd/service/priority/oom-score.h"
#include "linux/cgroup/own-base.h"
#include "linux/systemd/unit-name.h"
#include "sources/source.h"

#define KEY "workload.tell_kernel"

/* Forks inherit the score, so only new workers are urgent. A large workload is looked at less often. */
#define SWEEP_USEC SECONDS(10)
#define SWEEP_REST_PER_WORKER_USEC MSEC(5)

typedef struct Priority {
    Feature feature;
    Workload *workload;
    int score;
    uint64_t low; /* for each unit, or for the base; 0 for none */

    OomScores scores;
    char **units; /* whose MemoryLow= was asked for */
    char *base;   /* memgov's own cgroup, whose memory.low was written; or NULL */
    uint64_t workers_hash, swept_usec;
} Priority;

/* What one look at the workers' cgroups has found. */
typedef struct Sweep {
    char **units;
    bool has_stranger;      /* a worker is in a cgroup that is neither a unit's nor memgov's */
    CgroupPath checked;     /* the last slice that was */
    CgroupPath unprotected; /* the highest slice without protection, or "" */
} Sweep;

static uint64_t low_for(const Workload *workload)
{
    const Policy *policy = workload->policy;
    uint64_t low = MIN(amount_of(policy->workload.budget, workload->host_total), workload->host_total);
    if (policy_matches_fleet(policy))
        low = MIN(low, MIN(policy->workers.high, policy->workers.max));
    return policy_is_protected(policy) ? low : 0;
}

/* The kernel grants a group no more protection than each group above it has, up to the root. */
static void slices_check(Sweep *sweep, CgroupPath path, size_t unit_length)
{
    path.text[unit_length] = '\0';
    *strrchr(path.text, '/') = '\0';
    if (streq(path.text, sweep->checked.text))
        return;

    for (sweep->checked = path; path.text[0]; *strrchr(path.text, '/') = '\0')
        if (cgroup_limit(path.text, "memory.low") == 0 && cgroup_limit(path.text, "memory.min") == 0)
            sweep->unprotected = path;
}

/* Without systemd, the base lies directly below the root, and is memgov's own. */
static void base_protect(Priority *priority, CgroupPath path)
{
    path.text[1 + strcspn(path.text + 1, "/")] = '\0';
    if (!priority->base && base_is_own(path.text))
        priority->base = strdup(path.text);
    if (priority->base)
        cgroup_write_limit(priority->base, "memory.low", priority->low);
}

static void worker_protect(Priority *priority, Member *member, Sweep *sweep)
{
    Workload *workload = priority->workload;
    CgroupPath path = { "" };
    char unit[UNIT_NAME_SIZE];
    if (member->group)
        string_copy(path.text, sizeof(path.text), member->group->path);
    else if (workload->policy->match.pool && member->worker.is_leader)
        proc_cgroup_read(member->worker.pid, "", path.text, sizeof(path.text));
    else
        sweep->has_stranger |= !workload->policy->match.pool && !workload->governor.sample.enforced;
    if (!path.text[0])
        return;

    size_t length = unit_from_cgroup(path.text, unit);
    if (length == 0 && !policy_matches_fleet(workload->policy)) {
        base_protect(priority, path);
    } else if (length == 0 || (workload->policy->match.containers && startswith(unit, "user@"))) {
        sweep->has_stranger = true;
    } else if (!strv_contains(sweep->units, unit) && strv_add(&sweep->units, unit) == 0) {
        sources_protect_unit(workload, unit, priority->low);
        slices_check(sweep, path, length);
    }
}

static void protection_audit(Workload *workload, const Sweep *sweep)
{
    Text fix = TEXT_FIXED(512);
    const char *slice = basename(sweep->unprotected.text);
    text_addf(&fix, "systemctl set-property %s MemoryLow=SIZE, with what its protected units need together",
              slice);

    if (*slice)
        workload_raise(workload, &(Problem){ REASON_NO_EFFECT, "workload.priority", .fix = fix.data },
                       "memory.low has no effect when the host is short, since %s above it has none", slice);
    else if (sweep->has_stranger)
        workload_raise(
            workload,
            &(Problem){ REASON_NO_EFFECT, "workload.priority",
                        .fix = "let memgov make cgroups for it, or give a container a memory reservation" },
            "only oom_score_adj is set, since memory.low needs a unit or a cgroup of memgov's");
    else
        workload_clear(workload, REASON_NO_EFFECT, "workload.priority");
}

static void units_replace(Priority *priority, char **units)
{
    STRV_FOREACH(unit, priority->units)
        if (!strv_contains(units, *unit))
            sources_unprotect_unit(priority->workload, *unit);
    strv_free(priority->units);
    priority->units = units;
}

static void priority_sweep(Priority *priority)
{
    Workload *workload = priority->workload;
    _cleanup_(pids_done) Pids pids = { 0 };
    Sweep sweep = { 0 };
    WORKER_FOREACH(worker, &workload->governor) {
        if (worker->sample.gone || worker->pid <= 0)
            continue;
        workload->source->member_pids(member_of(worker), &pids);
        if (priority->low > 0)
            worker_protect(priority, member_of(worker), &sweep);
    }
    units_replace(priority, sweep.units);
    protection_audit(workload, &sweep);

    int r = oom_scores_set(&priority->scores, workload->policy->name, &pids, priority->score);
    if (r < 0)
        workload_raise(
            workload,
            &(Problem){ REASON_FAILED, KEY, .fix = "give memgov CAP_SYS_RESOURCE, and room in /run" },
            "cannot set oom_score_adj: %s", strerror(-r));
    else
        workload_clear(workload, REASON_FAILED, KEY);
}

static void priority_stepped(Feature *feature, const Governor *governor)
{
    Priority *priority = CONTAINER_OF(feature, Priority, feature);
    uint64_t now = governor->sample.now_usec, hash = HASH_SEED + governor->sample.enforced;
    WORKER_FOREACH(worker, governor)
        if (!worker->sample.gone)
            hash = hash_bytes(hash, &worker->pid, sizeof(worker->pid));

    uint64_t due_usec = priority->swept_usec + governor->n_workers * SWEEP_REST_PER_WORKER_USEC;
    if (hash == priority->workers_hash && now < due_usec + SWEEP_USEC)
        return;
    if (now < due_usec) {
        workload_wake_by(priority->workload, due_usec);
        return;
    }
    priority->workers_hash = hash;
    priority->swept_usec = now;
    priority_sweep(priority);
}

static void priority_free(Feature *feature)
{
    Priority *priority = CONTAINER_OF(feature, Priority, feature);
    Workload *workload = priority->workload;
    oom_scores_restore(&priority->scores, workload->policy->name);
    units_replace(priority, NULL);
    if (priority->base)
        cgroup_write_limit(priority->base, "memory.low", 0);
    workload_clear(workload, REASON_NO_EFFECT, "workload.priority");
    workload_clear(workload, REASON_FAILED, KEY);
    free(priority->base);
    free(priority);
}

static const FeatureOps priority_ops = { .stepped = priority_stepped, .free = priority_free };

static void workload_configure(Workload *workload)
{
    const Policy *policy = workload->policy;
    bool wanted = policy_tells_kernel(policy);
    Feature *feature = workload_find_feature(workload, &priority_ops);
    Priority *priority = feature ? CONTAINER_OF(feature, Priority, feature) : NULL;
    if (priority && wanted && priority->score == policy_oom_score(policy) &&
        priority->low == low_for(workload)) {
        priority->swept_usec = 0;
        workload_wake(workload);
        return;
    }
    if (feature) {
        LIST_REMOVE(workload->features, feature);
        priority_free(feature);
    }

    priority = wanted ? malloc(sizeof(Priority)) : NULL;
    if (priority) {
        *priority =
            (Priority){ .workload = workload, .score = policy_oom_score(policy), .low = low_for(workload) };
        workload_add_feature(workload, &priority->feature, &priority_ops);
        workload_wake(workload);
    } else if (wanted) {
        workload_warn_ratelimited(workload, REASON_FAILED, -ENOMEM, "cannot apply " KEY);
    }
}

void priorities_configure(Engine *engine)
{
    sources_unprotect_leftovers(engine);
    LIST_FOREACH(workload, engine->workloads)
        workload_configure(workload);
}
