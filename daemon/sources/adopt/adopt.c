#include "sources/adopt/adopt.h"

#include "linux/file.h"
#include "linux/systemd/scope.h"
#include "linux/timer.h"
#include "sources/adopt/home.h"
#include "sources/adopt/scope.h"
#include "sources/match.h"
#include "sources/tree/tree.h"

/* A new process is matched after this delay, by when most have called exec or exited. */
#define EVENT_DELAY_USEC MSEC(200)
#define NEW_PIDS_MAX 4096

/* Between searches of all processes. Events can be lost, and none reports a new user or command line. */
#define SEARCH_WITH_EVENTS_USEC SECONDS(30)
#define SEARCH_NO_EVENTS_USEC SECONDS(2)

typedef struct AdoptSource {
    Tree tree;
    AdoptScope scope;
    Homes homes;

    sd_event_source *timer;
    Pids new_pids;
    uint64_t search_usec; /* when all processes are next searched */
    bool searching;
} AdoptSource;

typedef struct Search {
    ThreadTask task; /* owned by the workload, so that it survives tree_detach() */
    char *command;
    uid_t uid;
    bool all;
    Pids pids;
    Matches matches;
} Search;

static const Source adopt_source;

static AdoptSource *adopt_of(const Workload *workload)
{
    return CONTAINER_OF(tree_of(workload), AdoptSource, tree);
}

/* Adopted processes have no leader. Those that its branch holds are waiting to be matched again. */
static bool workload_governs(const Workload *workload, pid_t pid)
{
    const Member *member = workload_find_pid(workload, pid);
    return member && (!member->worker.is_leader || member->worker.pid > 0);
}

static bool pid_file_names(const char *path, pid_t pid)
{
    PidFile file;
    PidFileFault fault;
    ProcStat stat;
    return pid_file_read(path, &file, &fault) == 0 && file.pid == pid &&
           pid_file_verify(&file, &stat, &fault) == 0;
}

/* A policy that names the process's unit or pid file takes precedence; after that, the first policy by name.
 */
static bool match_belongs_elsewhere(const AdoptSource *adopt, const Match *match, const char *cgroup)
{
    char unit[UNIT_NAME_SIZE];
    unit_from_cgroup(cgroup, unit);

    const Workload *workload = adopt->tree.workload;
    LIST_FOREACH(other, workload->engine->workloads) {
        bool adopts = other->source == &adopt_source;
        if (!adopts && unit[0] && match_takes_unit(other->policy, unit) &&
            !startswith(unit, ADOPT_SCOPE_PREFIX))
            return true;
        if (other->policy->match.pid_file && pid_file_names(other->policy->match.pid_file, match->pid))
            return true;
        if (adopts && strcmp(other->policy->name, workload->policy->name) < 0 &&
            match_fits(match, other->policy->match.command, other->policy->match.uid))
            return true;
    }

    /* Skip the processes of `memgov run`, and systemd --user, which would bring all its services with it. */
    return strstr(cgroup, "/" SCOPE_PREFIX) || strstr(cgroup, ".service/init.scope");
}

/* Whether it is in some worker already, or is about to be found as the descendant of one. */
static bool process_is_governed(const Engine *engine, pid_t pid)
{
    _cleanup_(pids_done) Pids chain = { 0 };
    if (pids_add(&chain, pid) < 0 || process_ancestors(pid, &chain) < 0)
        return true;

    LIST_FOREACH(workload, engine->workloads)
        ARRAY_FOREACH(relative, chain.items, chain.n)
            if (workload_governs(workload, *relative))
                return true;
    return false;
}

/* A worker takes in its descendants, so the ancestors of another workload's processes cannot be one. */
static int ancestors_list(const AdoptSource *adopt, Map *ret)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = 0;
    LIST_FOREACH(workload, adopt->tree.workload->engine->workloads)
        WORKER_FOREACH(worker, &workload->governor)
            if (r >= 0 && workload != adopt->tree.workload && workload_governs(workload, worker->pid))
                r = process_ancestors(worker->pid, &pids);

    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (r >= 0 && !map_get(ret, (uint64_t)*pid))
            r = map_put(ret, (uint64_t)*pid, ret);
    return r;
}

static void match_adopt(AdoptSource *adopt, const Match *match)
{
    Tree *tree = &adopt->tree;
    CgroupPath cgroup = { "" };
    ProcStat stat;

    proc_cgroup_read(match->pid, "", cgroup.text, sizeof(cgroup.text));
    if (match_belongs_elsewhere(adopt, match, cgroup.text) ||
        process_is_governed(tree->workload->engine, match->pid) || proc_stat_read(match->pid, &stat) < 0 ||
        stat.start_ticks != match->start_ticks)
        return;

    /* Processes left in the scope by an earlier daemon are in no worker. The next scan assigns them anew. */
    LIST_FOREACH(process, tree->leader->processes)
        process_remove(process);
    if (tree_adopt(tree, match->pid) == 0 && tree->backend->enforces)
        homes_add(&adopt->homes, match->pid);
}

static void search_schedule(AdoptSource *adopt)
{
    uint64_t soon_usec = adopt->new_pids.n > 0 ? now_usec() + EVENT_DELAY_USEC : NEVER;
    if (!adopt->searching)
        timer_arm(adopt->timer, MIN(soon_usec, adopt->search_usec));
}

static void search_work(ThreadTask *task)
{
    Search *search = CONTAINER_OF(task, Search, task);
    match_processes(search->command, search->uid, search->all ? NULL : &search->pids, &search->matches);
}

static void search_take(AdoptSource *adopt, const Search *search)
{
    _cleanup_(map_done) Map ancestors = { 0 };
    if (!adopt->tree.leader || search->matches.n == 0 || ancestors_list(adopt, &ancestors) < 0)
        return;

    ARRAY_FOREACH(match, search->matches.items, search->matches.n)
        if (!map_get(&ancestors, (uint64_t)match->pid) && !workload_governs(adopt->tree.workload, match->pid))
            match_adopt(adopt, match);

    /* The descendants of a worker that is watched in place are in none of the tree's cgroups. */
    adopt->tree.adopting |= search->all;
}

static void search_done(ThreadTask *task)
{
    Search *search = CONTAINER_OF(task, Search, task);
    if (task->owner) {
        AdoptSource *adopt = adopt_of(task->owner);
        adopt->searching = false;
        search_take(adopt, search);
        homes_ask(&adopt->homes);
        search_schedule(adopt);
    }
    matches_done(&search->matches);
    pids_done(&search->pids);
    free(search->command);
    free(search);
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    AdoptSource *adopt = userdata;
    Workload *workload = adopt->tree.workload;
    const char *command = workload->policy->match.command;
    uint64_t now = now_usec();

    Search *search = malloc(sizeof(Search));
    if (!search) {
        timer_arm(timer, now + SEARCH_NO_EVENTS_USEC);
        return 0;
    }
    *search = (Search){
        .task = { search_work, search_done, workload },
        .command = command ? strdup(command) : NULL,
        .uid = adopt->tree.workload->policy->match.uid,
        .all = now >= adopt->search_usec,
        .pids = adopt->new_pids,
    };
    adopt->new_pids = (Pids){ 0 };
    if (search->all)
        adopt->search_usec =
            now + (workload->engine->proc_events.source ? SEARCH_WITH_EVENTS_USEC : SEARCH_NO_EVENTS_USEC);

    adopt->searching = true;
    if ((command && !search->command) || thread_pool_submit(workload->engine->threads, &search->task) < 0)
        search_done(&search->task);
    return 0;
}

static void adopt_on_proc_event(Workload *workload, const ProcEvent *proc_event)
{
    AdoptSource *adopt = adopt_of(workload);
    tree_on_proc_event(workload, proc_event);
    if (proc_event->change == PROCESS_EXITED || !adopt->tree.leader ||
        workload_governs(adopt->tree.workload, proc_event->pid))
        return;

    bool is_first = adopt->new_pids.n == 0;
    if (proc_event->change == PROCESS_EVENTS_LOST || adopt->new_pids.n >= NEW_PIDS_MAX ||
        pids_add(&adopt->new_pids, proc_event->pid) < 0) {
        uint64_t soon_usec = now_usec() + SEARCH_NO_EVENTS_USEC;
        adopt->search_usec = MIN(adopt->search_usec, soon_usec);
    }
    if (is_first)
        search_schedule(adopt);
}

static void adopt_begin(AdoptSource *adopt, const char *top, const char *why_not)
{
    Workload *workload = adopt->tree.workload;
    bool is_first = !adopt->tree.leader;
    if (!is_first)
        tree_detach(&adopt->tree);

    int r = tree_attach(&adopt->tree, 0, top ? &backend_cgroup : &backend_proc, top);
    if (r < 0 && top) {
        why_not = strerror(-r);
        r = tree_attach(&adopt->tree, 0, &backend_proc, NULL);
    }
    if (r < 0) {
        workload_warn_ratelimited(workload, REASON_FAILED, r, "cannot govern its processes");
        return;
    }

    if (is_first)
        workload_report(workload,
                        &(Decision){ ACTION_START, REASON_ADOPTED, .detail = "the processes that match" },
                        NULL);
    if (why_not)
        workload_raise_unenforced(workload, why_not);
    else
        workload_clear(workload, REASON_NO_ENFORCEMENT, NULL);
    adopt->search_usec = 0;
    search_schedule(adopt);
}

static void on_scope_changed(AdoptScope *scope, const char *top, const char *why_not)
{
    adopt_begin(CONTAINER_OF(scope, AdoptSource, scope), top, why_not);
}

static void adopt_free(Workload *workload)
{
    AdoptSource *adopt = adopt_of(workload);
    if (adopt->tree.leader) {
        tree_move_home(&adopt->tree);
        tree_detach(&adopt->tree);
        workload_report(
            workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = "its limits are lifted" }, NULL);
    }

    homes_close(&adopt->homes);
    adopt_scope_close(&adopt->scope);
    sd_event_source_disable_unref(adopt->timer);
    pids_done(&adopt->new_pids);
    free(adopt);
}

static bool adopt_owns_cgroup(_unused_ const Workload *workload, const char *path)
{
    return strstr(path, ADOPT_SCOPE_PREFIX);
}

static const Source adopt_source = {
    TREE_SOURCE_COMMON,
    .observe = tree_observe,
    .proc_event = adopt_on_proc_event,
    .owns_cgroup = adopt_owns_cgroup,
    .member_free = branch_free,
    .free = adopt_free,
};

int adopt_attach(Workload *workload)
{
    AdoptSource *adopt = calloc(1, sizeof(AdoptSource));
    if (!adopt)
        return -ENOMEM;
    tree_init(&adopt->tree, workload, &adopt_source);
    adopt->scope = (AdoptScope){ .workload = workload, .changed = on_scope_changed };

    int r = timer_new(workload->engine->event, on_timer, adopt, &adopt->timer);
    if (r < 0)
        return r;

    if (!governor_observes(&workload->governor)) {
        homes_open(&adopt->homes, &adopt->tree);
        return adopt_scope_open(&adopt->scope);
    }
    adopt_begin(adopt, NULL, NULL);
    return 0;
}
