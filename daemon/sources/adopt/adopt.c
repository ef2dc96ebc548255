#include "sources/adopt/adopt.h"

#include "linux/file.h"
#include "linux/systemd/scope.h"
#include "linux/timer.h"
#include "sources/adopt/scope.h"
#include "sources/match.h"
#include "sources/tree/tree.h"

/* A new process is looked at after this long, by when most have called exec or ended. */
#define NEWS_DELAY_USEC MSEC(200)
#define NEWCOMERS_MOST 4096

/* Between searches of all processes. News can be lost, and there is none of a change of user or title. */
#define SEARCH_WITH_NEWS_USEC SECONDS(30)
#define SEARCH_BLIND_USEC SECONDS(2)

typedef struct Loose {
    Feature feature;
    Tree *tree;
    Shelter shelter;
    uid_t uid;

    sd_event_source *timer;
    Pids newcomers;
    uint64_t search_usec; /* when all are next looked at */
    bool searching;
} Loose;

typedef struct Search {
    Errand errand;
    char *command;
    uid_t uid;
    bool all;
    Pids pids;
    Matches matches;
} Search;

static const FeatureOps loose_ops;

static Loose *loose_of(Feature *feature)
{
    return CONTAINER_OF(feature, Loose, feature);
}

static bool tree_has_worker(const Tree *tree, pid_t pid)
{
    const Process *process = tree ? tree_find(tree, pid) : NULL;
    return process && (process->branch != tree->leader || tree->leader->member.worker.pid > 0);
}

/* A policy that names the process's unit has the better claim, and else the first by name. */
static bool match_is_anothers(const Loose *loose, const Match *match, const char *cgroup)
{
    char unit[UNIT_NAME_SIZE];
    unit_from_cgroup(cgroup, unit);

    const Workload *workload = loose->feature.workload;
    LIST_FOREACH(other, workload->engine->workloads) {
        Feature *feature = workload_find_feature(other, &loose_ops);
        if (!feature && unit[0] && match_takes_unit(other->policy, unit) && !startswith(unit, SHELTER_PREFIX))
            return true;
        if (feature && strcmp(other->policy->name, workload->policy->name) < 0 &&
            match_fits(match, other->policy->match.command, loose_of(feature)->uid))
            return true;
    }

    /* A user's manager would take all that user's services with it. */
    return strstr(cgroup, "/" SCOPE_PREFIX) || strstr(cgroup, ".service/init.scope");
}

/* Whether it is in some worker already, or is about to be found as the descendant of one. */
static bool process_is_governed(const Engine *engine, pid_t pid)
{
    _cleanup_(pids_done) Pids line = { 0 };
    if (pids_add(&line, pid) < 0 || process_ancestors(pid, &line) < 0)
        return true;

    LIST_FOREACH(workload, engine->workloads)
        ARRAY_FOREACH(relative, line.items, line.n)
            if (tree_has_worker(tree_of(workload), *relative))
                return true;
    return false;
}

/* A worker takes in its descendants, so the ancestors of another workload's processes cannot be one. */
static int elders_list(const Loose *loose, Map *ret)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    int r = 0;
    LIST_FOREACH(workload, loose->feature.workload->engine->workloads)
        if (tree_of(workload) && tree_of(workload) != loose->tree)
            LIST_FOREACH(branch, tree_of(workload)->branches)
                if (r >= 0 && branch->top)
                    r = process_ancestors(branch->top->pid, &pids);

    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (r >= 0 && !map_get(ret, (uint64_t)*pid))
            r = map_put(ret, (uint64_t)*pid, ret);
    return r;
}

static void match_adopt(Loose *loose, const Match *match)
{
    Tree *tree = loose->tree;
    CgroupPath cgroup = { "" };
    ProcStat stat;

    proc_cgroup_read(match->pid, "", cgroup.text, sizeof(cgroup.text));
    if (match_is_anothers(loose, match, cgroup.text) ||
        process_is_governed(tree->workload->engine, match->pid) || proc_stat_read(match->pid, &stat) < 0 ||
        stat.start_ticks != match->start_ticks)
        return;

    /* Those that stayed in the scope through a clean stop are nobody's. The next scan sorts them anew. */
    LIST_FOREACH(process, tree->leader->processes)
        process_remove(process);
    if (tree_adopt(tree, match->pid) == 0 && tree->placement && cgroup_is_loose(cgroup.text))
        tree_find(tree, match->pid)->branch->home = strdup(cgroup.text);
}

static void search_schedule(Loose *loose)
{
    uint64_t soon_usec = loose->newcomers.n > 0 ? now_usec() + NEWS_DELAY_USEC : NEVER;
    if (!loose->searching)
        timer_arm(loose->timer, MIN(soon_usec, loose->search_usec));
}

static void search_work(Errand *errand)
{
    Search *search = CONTAINER_OF(errand, Search, errand);
    match_processes(search->command, search->uid, search->all ? NULL : &search->pids, &search->matches);
}

static void search_take(Loose *loose, const Search *search)
{
    _cleanup_(map_done) Map elders = { 0 };
    if (!loose->tree->leader || search->matches.n == 0 || elders_list(loose, &elders) < 0)
        return;

    ARRAY_FOREACH(match, search->matches.items, search->matches.n)
        if (!map_get(&elders, (uint64_t)match->pid) && !tree_has_worker(loose->tree, match->pid))
            match_adopt(loose, match);

    /* The descendants of a worker that is watched in place are in none of the tree's cgroups. */
    loose->tree->adopting |= search->all;
}

static void search_done(Errand *errand)
{
    Search *search = CONTAINER_OF(errand, Search, errand);
    Loose *loose = errand->owner;
    if (loose) {
        loose->searching = false;
        search_take(loose, search);
        search_schedule(loose);
    }
    matches_done(&search->matches);
    pids_done(&search->pids);
    free(search->command);
    free(search);
}

static int on_timer(sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    Loose *loose = userdata;
    Workload *workload = loose->feature.workload;
    const char *command = workload->policy->match.command;
    uint64_t now = now_usec();

    Search *search = malloc(sizeof(Search));
    if (!search) {
        timer_arm(timer, now + SEARCH_BLIND_USEC);
        return 0;
    }
    *search = (Search){
        .errand = { search_work, search_done, loose },
        .command = command ? strdup(command) : NULL,
        .uid = loose->uid,
        .all = now >= loose->search_usec,
        .pids = loose->newcomers,
    };
    loose->newcomers = (Pids){ 0 };
    if (search->all)
        loose->search_usec =
            now + (workload->engine->forks.source ? SEARCH_WITH_NEWS_USEC : SEARCH_BLIND_USEC);

    loose->searching = true;
    if ((command && !search->command) || errand_start(workload->engine->errands, &search->errand) < 0)
        search_done(&search->errand);
    return 0;
}

static void loose_take_news(Feature *feature, const ProcessNews *news)
{
    Loose *loose = loose_of(feature);
    if (news->change == PROCESS_EXITED || !loose->tree->leader || tree_has_worker(loose->tree, news->pid))
        return;

    bool is_first = loose->newcomers.n == 0;
    if (news->change == PROCESS_NEWS_LOST || loose->newcomers.n >= NEWCOMERS_MOST ||
        pids_add(&loose->newcomers, news->pid) < 0) {
        uint64_t soon_usec = now_usec() + SEARCH_BLIND_USEC;
        loose->search_usec = MIN(loose->search_usec, soon_usec);
    }
    if (is_first)
        search_schedule(loose);
}

static void loose_begin(Loose *loose, const char *top, const char *why_not)
{
    Workload *workload = loose->feature.workload;
    bool is_first = !loose->tree->leader;
    if (!is_first)
        tree_detach(loose->tree);

    int r = tree_attach(loose->tree, 0, top);
    if (r < 0 && top) {
        why_not = strerror(-r);
        r = tree_attach(loose->tree, 0, NULL);
    }
    if (r < 0) {
        workload_complain(workload, REASON_FAILED, r, "cannot govern its processes");
        return;
    }

    if (is_first)
        workload_report(workload,
                        &(Decision){ ACTION_START, REASON_ADOPTED, .detail = "the processes that match" },
                        NULL);
    if (why_not)
        workload_report(workload, &(Decision){ ACTION_WARN, REASON_NO_ENFORCEMENT, .detail = why_not }, NULL);
    loose->search_usec = 0;
    search_schedule(loose);
}

static void on_shelter_changed(Shelter *shelter, const char *top, const char *why_not)
{
    loose_begin(CONTAINER_OF(shelter, Loose, shelter), top, why_not);
}

static bool process_is_sheltered(Process *process)
{
    CgroupPath path;
    const Slot *slot = process->branch->slot;
    return slot && process->known && process_refresh(process) == 0 &&
           proc_cgroup_read(process->pid, "", path.text, sizeof(path.text)) == 0 &&
           streq(path.text, slot->group.path);
}

/* A scope that was left empty has ended, and then they stay in the shelter. */
static void workers_send_home(Loose *loose)
{
    LIST_FOREACH(branch, loose->tree->branches)
        LIST_FOREACH(process, branch->processes)
            if (branch->home && process_is_sheltered(process))
                cgroup_attach(branch->home, process->pid);
}

static void loose_free(Feature *feature)
{
    Loose *loose = loose_of(feature);
    Workload *workload = feature->workload;
    if (loose->tree && loose->tree->leader) {
        workers_send_home(loose);
        tree_detach(loose->tree);
        workload_report(
            workload, &(Decision){ ACTION_FINISH, REASON_STOPPED, .detail = "its limits are lifted" }, NULL);
    }

    shelter_close(&loose->shelter);
    errands_disown(workload->engine->errands, loose);
    sd_event_source_disable_unref(loose->timer);
    pids_done(&loose->newcomers);
    free(loose);
}

static const FeatureOps loose_ops = { .news = loose_take_news, .free = loose_free };

int loose_attach(Workload *workload)
{
    Loose *loose = calloc(1, sizeof(Loose));
    if (!loose)
        return -ENOMEM;
    workload_add_feature(workload, &loose->feature, &loose_ops);
    loose->shelter = (Shelter){ .workload = workload, .changed = on_shelter_changed };

    int r = match_user(workload->policy, &loose->uid);
    if (r >= 0)
        r = tree_new(workload, &loose->tree);
    if (r >= 0)
        r = timer_new(workload->engine->event, on_timer, loose, &loose->timer);
    if (r < 0)
        return r;

    if (!governor_observes(&workload->governor))
        return shelter_open(&loose->shelter);
    loose_begin(loose, NULL, NULL);
    return 0;
}
