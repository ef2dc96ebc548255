#include "sources/pool/by-pid-file.h"

#include "engine/dismantle.h"
#include "linux/cgroup/own-base.h"
#include "linux/cgroup/subtree.h"
#include "linux/file.h"
#include "linux/init.h"
#include "linux/timer.h"
#include "sources/match.h"
#include "sources/pool/pool-mark.h"

/* Between two readings of the file: while it names no leader, and while it does. An exit is seen at once. */
#define AWAIT_USEC SECONDS(1)
#define RECHECK_USEC SECONDS(10)

#define KEY "match.pid_file"

typedef struct PidFilePool {
    Tree tree;
    sd_event_source *timer;
    PidFile file;     /* as it was when it named the present leader, or the last one */
    bool has_cgroups; /* they may be an earlier daemon's */
    PoolMark mark;
} PidFilePool;

static PidFilePool *pool_of(const Workload *workload)
{
    return CONTAINER_OF(tree_of(workload), PidFilePool, tree);
}

/* Also for those that an earlier daemon left, for a pool that has ended since. */
static void pool_drop_cgroups(PidFilePool *pool)
{
    Workload *workload = pool->tree.workload;
    if (!pool->has_cgroups)
        return;

    pool->has_cgroups = false;
    dismantle_start(workload->engine, own_base_top(workload->policy->name).text);
    mark_remove(workload->policy->name);
}

static void pool_leave(PidFilePool *pool, const char *why)
{
    Workload *workload = pool->tree.workload;
    if (!pool->tree.leader)
        return;

    bool leader_ends = !pool->tree.leader->top;
    tree_move_home(&pool->tree);
    tree_detach(&pool->tree);
    pool_drop_cgroups(pool);
    pool_mark_leave(&pool->mark, workload->policy->name, workload, leader_ends);
    workload_clear(workload, REASON_NO_ENFORCEMENT, NULL);
    workload_report(workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = why }, NULL);
}

/* Returns whether the pool gets cgroups. `home` is the leader's cgroup, and is set to where it goes back. */
static bool pool_cgroups_build(PidFilePool *pool, const char *top, CgroupPath *home, Text *why_not)
{
    if (init_is_systemd()) {
        text_add(why_not,
                 "under systemd, name its service in match.pool instead, and give that Delegate=yes");
        return false;
    }
    if (streq(subtree_base(home->text).text, top) || base_is_own(home->text))
        string_copy(home->text, sizeof(home->text), "/");
    if (!cgroup_prepare() && !own_base_may_take(pool->file.pid, home->text)) {
        text_add(why_not, "it is in a container, or in a cgroup with settings that it would lose by a move");
        return false;
    }

    mark_write(pool->tree.workload->policy->name, top);
    pool->has_cgroups = true;
    return own_base_build(top, why_not) >= 0;
}

static int pool_enter(PidFilePool *pool, const PidFile *file, CgroupPath *home)
{
    Tree *tree = &pool->tree;
    Workload *workload = tree->workload;
    const Policy *policy = workload->policy;
    CgroupPath top = own_base_top(policy->name);
    Text why_not = TEXT_FIXED(256);

    PidFile before = pool->file;
    pool->file = *file;
    bool placed =
        !governor_observes(&workload->governor) && pool_cgroups_build(pool, top.text, home, &why_not);
    int r = tree_attach(tree, file->pid, placed ? &backend_cgroup : &backend_proc, top.text);
    if (r < 0) {
        pool->file = before;
        return r;
    }
    tree->leader->home = placed ? strdup(home->text) : NULL;
    tree->adopting = true;
    pool_mark_recall(&pool->mark, policy->name, tree);

    workload->ceiling = placed ? UNLIMITED : cgroup_ceiling(home->text);
    workload->governor.sample.budget = workload_budget(workload);
    Worker *leader = &tree->leader->member.worker;
    Text detail = TEXT_FIXED(PATH_MAX);
    text_addf(&detail, "the pool in %s", policy->match.pid_file);
    workload_report(
        workload,
        &(Decision){ ACTION_START, REASON_ADOPTED, leader, leader->pid, leader->name, .detail = detail.data },
        NULL);
    if (why_not.length > 0)
        workload_raise_unenforced(workload, why_not.data);
    return 0;
}

static bool belongs_elsewhere(const Workload *workload, pid_t pid, const char *cgroup)
{
    char unit[UNIT_NAME_SIZE];
    unit_from_cgroup(cgroup, unit);
    LIST_FOREACH(other, workload->engine->workloads)
        if (other != workload &&
            (workload_find_pid(other, pid) || (unit[0] && match_takes_unit(other->policy, unit))))
            return true;
    return false;
}

static int pool_take(PidFilePool *pool, const PidFile *file, PidFileFault *fault)
{
    /* The file of a leader that has exited says nothing about the next process with that PID. */
    if (file->pid == pool->file.pid && file->written_usec == pool->file.written_usec)
        return -ESRCH;

    ProcStat stat;
    int r = match_pid_file(file, &stat, fault);
    if (r < 0)
        return r;

    /* The new master may be the old one's child, which is now moved back. */
    CgroupPath home = { "" };
    pool_leave(pool, "its pid file names another process");
    proc_cgroup_read(file->pid, "", home.text, sizeof(home.text));
    if (belongs_elsewhere(pool->tree.workload, file->pid, home.text)) {
        *fault = (PidFileFault){ "another policy governs the process that it names",
                                 THEN_RELOAD("narrow the [match] of that policy") };
        return -EEXIST;
    }

    r = pool_enter(pool, file, &home);
    *fault = (PidFileFault){ strerror(-r), "see 'memgov doctor'" };
    return r;
}

/* A leader stays while its file is missing or wrong, until the file names another that can be believed. */
static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    PidFilePool *pool = userdata;
    Workload *workload = pool->tree.workload;
    const char *path = workload->policy->match.pid_file;
    if (pool->tree.leader && !pool->tree.leader->top)
        pool_leave(pool, "its master has exited");

    PidFile file;
    PidFileFault fault;
    int r = pid_file_read(path, &file, &fault);
    if (r >= 0 && pool->tree.leader && file.pid == pool->file.pid)
        pool->file = file;
    else if (r >= 0)
        r = pool_take(pool, &file, &fault);

    if (r < 0 && r != -ESRCH)
        workload_raise(workload, &(Problem){ REASON_NO_EFFECT, KEY, .fix = fault.fix }, "%s is not used: %s",
                       path, fault.why);
    else
        workload_clear(workload, REASON_NO_EFFECT, KEY);
    if (!pool->tree.leader)
        pool_drop_cgroups(pool);
    timer_arm(timer, now_usec() + (pool->tree.leader ? RECHECK_USEC : AWAIT_USEC));
    return 0;
}

static void pool_applied(Workload *workload)
{
    PidFilePool *pool = pool_of(workload);
    if (!pool->tree.leader)
        return;

    pool_mark_update(&pool->mark, workload->policy->name, workload);
    if (!pool->tree.leader->top)
        timer_arm(pool->timer, 0);
}

static void pool_reloaded(Workload *workload)
{
    timer_arm(pool_of(workload)->timer, 0);
}

static void pool_free(Workload *workload)
{
    PidFilePool *pool = pool_of(workload);
    Text why = TEXT_FIXED(128);
    text_add(&why, "its limits are lifted");
    pool_regrow(&pool->tree, &why);
    pool_leave(pool, why.data);
    pool_drop_cgroups(pool);
    sd_event_source_disable_unref(pool->timer);
    free(pool);
}

static bool pool_owns_cgroup(const Workload *workload, const char *path)
{
    bool owns = streq(path, own_base_top(workload->policy->name).text);
    pool_of(workload)->has_cgroups |= owns;
    return owns;
}

static const Source pid_file_source = {
    TREE_SOURCE_COMMON,         .observe = tree_observe,   .proc_event = tree_on_proc_event,
    .applied = pool_applied,    .reloaded = pool_reloaded, .owns_cgroup = pool_owns_cgroup,
    .member_free = branch_free, .free = pool_free,
};

int pid_file_pool_attach(Workload *workload)
{
    PidFilePool *pool = calloc(1, sizeof(PidFilePool));
    if (!pool)
        return -ENOMEM;
    tree_init(&pool->tree, workload, &pid_file_source);

    int r = timer_new(workload->engine->event, on_timer, pool, &pool->timer);
    if (r >= 0)
        timer_arm(pool->timer, 0);
    return r;
}
