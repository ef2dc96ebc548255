#include "cmd/service/reload.h"

#include "base/strv.h"
#include "linux/file.h"
#include "linux/timer.h"
#include "policy/drop-ins.h"
#include "policy/policy-file.h"
#include "sources/match.h"
#include "sources/source.h"

/* After this long, the other policies go ahead without those whose user is still being looked up. */
#define LOOKUP_WAIT_USEC SECONDS(2)
/* A directory service that hangs must not take all threads. */
#define LOOKUPS_MAX 8

struct PolicyFile {
    char *path;
    char name[NAME_MAX + 1];
    Policy *policy; /* NULL if it is broken, or has been put in force */
    Text faults;
    bool awaits_user, logged_waiting, settled;
};

struct UserLookup {
    ThreadTask task;
    UserLookup *next, *prev;
    uid_t uid; /* ANY_USER if there is no such user */
    char name[];
};

static int workload_start(Engine *engine, Policy *policy, Handover *handover)
{
    Workload *workload;
    int r = workload_new(engine, policy, &workload);
    if (r < 0) {
        handover_free(handover);
        return r;
    }

    handover_give(&workload->governor, handover);
    r = source_attach(workload);
    if (r < 0)
        workload_free(workload);
    else
        workload_wake(workload);
    return r;
}

/* A service belongs to the first policy, by name, that matches it. Fleets check this in fleet_owns(). */
static Workload *pool_owner(const Engine *engine, const Policy *policy)
{
    LIST_FOREACH(workload, engine->workloads)
        if (policy->match.pool && match_takes_unit(workload->policy, policy->match.pool) &&
            strcmp(workload->policy->name, policy->name) < 0)
            return workload;
    return NULL;
}

static void later_pools_free(Engine *engine, const Policy *policy)
{
    LIST_FOREACH(workload, engine->workloads)
        if (workload->policy->match.pool && match_takes_unit(policy, workload->policy->match.pool) &&
            strcmp(policy->name, workload->policy->name) < 0)
            workload_free(workload);
}

static int policy_take(Engine *engine, Policy *policy)
{
    Workload *workload = engine_find(engine, policy->name);
    if (workload && source_can_continue(workload->policy, policy)) {
        int r = workload_set_policy(workload, policy);
        workload_report(workload, &(Decision){ ACTION_START, REASON_RELOADED, .routine = true }, NULL);
        workload_wake(workload);
        return r;
    }

    Handover *handover = workload ? handover_new(&workload->governor) : NULL;
    if (workload)
        workload_free(workload);
    return workload_start(engine, policy, handover);
}

/* Logs each line of `faults`, and keeps the problem: in the workload, if an earlier policy still runs it. */
static void file_refuse(Engine *engine, const PolicyFile *file, char *faults, const char *why,
                        const char *fix)
{
    Workload *workload = engine_find(engine, file->name);
    const char *outcome = workload ? "the last good policy stays in force" : "it is not governed";
    Text message = TEXT_FIXED(PATH_MAX + 256), line = TEXT_FIXED(PATH_MAX + 256);
    text_addf(&message, "%s: %s (%s)", file->path, why, outcome);
    text_addf(&line, "%s: %s", file->path, why);

    /* This leaves only the first line in `faults`. */
    engine_report_faults(engine, file->name, faults ? faults : line.data, outcome);
    problems_put(workload ? &workload->problems : &engine->problems,
                 &(Problem){ REASON_BAD_POLICY, workload ? NULL : file->path, fix, .detail = faults,
                             .message = message.data });
}

static void file_problem_clear(Engine *engine, const PolicyFile *file)
{
    Workload *workload = engine_find(engine, file->name);
    if (workload)
        workload_clear(workload, REASON_BAD_POLICY, NULL);
    problems_remove(&engine->problems, REASON_BAD_POLICY, file->path);
}

static bool engine_is_full(const Engine *engine)
{
    size_t n = 0;
    LIST_FOREACH(workload, engine->workloads)
        n++;
    return n >= POLICIES_MAX;
}

/* Returns the fix for what it adds to `why_not`, or NULL once the policy is in force. */
static const char *policy_admit(Engine *engine, PolicyFile *file, Text *why_not)
{
    const Policy *policy = file->policy;
    const Workload *owner = pool_owner(engine, policy);
    if (policy->match.user && policy->match.uid == ANY_USER) {
        text_addf(why_not, "there is no user '%s'", policy->match.user);
        return THEN_RELOAD("add the user, or correct match.user");
    }
    if (owner) {
        text_addf(why_not, "%s belongs to the workload '%s'", policy->match.pool, owner->policy->name);
        return THEN_RELOAD("keep one policy for that service");
    }
    /* Workloads that run keep their places, whatever their names. */
    if (!engine_find(engine, policy->name) && engine_is_full(engine)) {
        text_addf(why_not, "past the limit of %d policies", POLICIES_MAX);
        return THEN_RELOAD("let one policy match several units");
    }

    later_pools_free(engine, policy);
    int r = policy_take(engine, TAKE_PTR(file->policy));
    if (r < 0)
        text_add(why_not, strerror(-r));
    return r < 0 ? WITH_RELOAD("", "") : NULL;
}

static void file_settle(Engine *engine, PolicyFile *file)
{
    Text why_not = TEXT_FIXED(512);
    file_problem_clear(engine, file);
    file->settled = true;

    if (!file->policy) {
        file_refuse(engine, file, file->faults.data, "cannot be loaded", FIX_BY_CHECK);
        return;
    }
    const char *fix = policy_admit(engine, file, &why_not);
    if (fix)
        file_refuse(engine, file, NULL, why_not.data, fix);
}

static void files_drop(Reloader *reloader)
{
    ARRAY_FOREACH(file, reloader->files, reloader->n_files) {
        free(file->path);
        policy_free(file->policy);
        text_done(&file->faults);
    }
    free(TAKE_PTR(reloader->files));
    reloader->n_files = 0;
}

static bool files_have(const Reloader *reloader, const char *name_or_path)
{
    ARRAY_FOREACH(file, reloader->files, reloader->n_files)
        if (streq(file->name, name_or_path) || streq(file->path, name_or_path))
            return true;
    return false;
}

static bool files_await_users(const Reloader *reloader)
{
    ARRAY_FOREACH(file, reloader->files, reloader->n_files)
        if (file->awaits_user)
            return true;
    return false;
}

/* Ends what the files that are gone have left behind. */
static void removed_files_forget(Reloader *reloader)
{
    Engine *engine = reloader->engine;
    LIST_FOREACH(workload, engine->workloads)
        if (!files_have(reloader, workload->policy->name))
            workload_free(workload);
    LIST_FOREACH(problem, engine->problems)
        if (problem->reason == REASON_BAD_POLICY && startswith(problem->key, POLICY_DIRECTORY) &&
            !files_have(reloader, problem->key))
            problems_remove(&engine->problems, problem->reason, problem->key);
}

static void files_settle(Reloader *reloader)
{
    Engine *engine = reloader->engine;
    reloader->waiting = false;
    timer_arm(reloader->timer, NEVER);
    removed_files_forget(reloader);

    ARRAY_FOREACH(file, reloader->files, reloader->n_files) {
        if (!file->awaits_user && !file->settled) {
            file_settle(engine, file);
        } else if (file->awaits_user && !file->logged_waiting) {
            file->logged_waiting = true;
            file_refuse(engine, file, NULL, "match.user is still being looked up",
                        "see why 'getent passwd' is slow; the policy starts once there is an answer");
        }
    }
    if (!files_await_users(reloader))
        files_drop(reloader);
    sources_reloaded(engine);
    reloader->loaded(reloader);
}

static void lookups_start(Reloader *reloader);

static void lookup_work(ThreadTask *task)
{
    UserLookup *lookup = CONTAINER_OF(task, UserLookup, task);
    lookup->uid = user_resolve(lookup->name);
}

static void lookup_done(ThreadTask *task)
{
    _cleanup_free_ UserLookup *lookup = CONTAINER_OF(task, UserLookup, task);
    Reloader *reloader = task->owner;
    if (!reloader)
        return;

    bool wanted = false;
    LIST_REMOVE(reloader->lookups, lookup);
    ARRAY_FOREACH(file, reloader->files, reloader->n_files)
        if (file->awaits_user && streq(file->policy->match.user, lookup->name)) {
            file->policy->match.uid = lookup->uid;
            file->awaits_user = false;
            wanted = true;
        }
    lookups_start(reloader);
    if (wanted && (!reloader->waiting || !files_await_users(reloader)))
        files_settle(reloader);
}

/* Does nothing if this name is being looked up already, or too many others are. */
static int lookup_start(Reloader *reloader, const char *name)
{
    size_t n = 0, size = strlen(name) + 1;
    LIST_FOREACH(lookup, reloader->lookups)
        if (++n == LOOKUPS_MAX || streq(lookup->name, name))
            return 0;

    UserLookup *lookup = malloc(sizeof(UserLookup) + size);
    if (!lookup)
        return -ENOMEM;
    *lookup = (UserLookup){ .task = { lookup_work, lookup_done, reloader } };
    string_copy(lookup->name, size, name);

    int r = thread_pool_submit(reloader->engine->threads, &lookup->task);
    if (r < 0)
        free(lookup);
    else
        LIST_PREPEND(reloader->lookups, lookup);
    return r;
}

static void lookups_start(Reloader *reloader)
{
    ARRAY_FOREACH(file, reloader->files, reloader->n_files) {
        int r = file->awaits_user ? lookup_start(reloader, file->policy->match.user) : 0;
        if (r < 0) {
            text_addf(&file->faults, "%s: cannot look up match.user: %s\n", file->path, strerror(-r));
            file->policy = policy_free(file->policy);
            file->awaits_user = false;
        }
    }
}

/* Takes the path. */
static void file_read(PolicyFile *file, char *path)
{
    const char *name = basename(path);
    file->path = path;
    string_copy(file->name, MIN(sizeof(file->name), policy_name_length(name) + 1), name);

    int r = policy_load(&(PolicySource){ .policy = path, .for_daemon = true }, &file->policy, &file->faults);
    if (r < 0 && file->faults.length == 0)
        text_addf(&file->faults, "%s: %s\n", path, strerror(-r));
    file->awaits_user = r >= 0 && file->policy->match.user;
}

static int files_read(Reloader *reloader)
{
    _cleanup_(strv_freep) char **paths = NULL;
    int r = policy_files_list(&paths);
    size_t n = strv_length(paths);
    PolicyFile *files = r < 0 ? NULL : calloc(n + 1, sizeof(PolicyFile));
    if (!files)
        return r < 0 ? r : -ENOMEM;

    files_drop(reloader);
    reloader->files = files;
    reloader->n_files = n;
    for (size_t i = 0; i < n; i++)
        file_read(&files[i], TAKE_PTR(paths[i]));
    return 0;
}

void workloads_reload(Reloader *reloader)
{
    Engine *engine = reloader->engine;
    int r = files_read(reloader);
    if (r < 0) {
        Text text = TEXT_FIXED(256);
        text_addf(&text, "cannot list " POLICY_DIRECTORY ", so nothing changes: %s", strerror(-r));
        engine_raise(engine,
                     &(Problem){ REASON_BAD_POLICY, POLICY_DIRECTORY, FIX_BY_CHECK, .message = text.data });
        reloader->loaded(reloader);
        return;
    }

    unread_files_find(engine_report_unread, engine);
    lookups_start(reloader);
    reloader->waiting = files_await_users(reloader);
    if (reloader->waiting)
        timer_arm(reloader->timer, now_usec() + LOOKUP_WAIT_USEC);
    else
        files_settle(reloader);
}

static int on_timer(_unused_ sd_event_source *timer, _unused_ uint64_t usec, void *userdata)
{
    files_settle(userdata);
    return 0;
}

int reloader_init(Reloader *reloader, Engine *engine, void (*loaded)(Reloader *reloader))
{
    *reloader = (Reloader){ .engine = engine, .loaded = loaded };
    return timer_new(engine->event, on_timer, reloader, &reloader->timer);
}

void reloader_done(Reloader *reloader)
{
    if (reloader->lookups)
        thread_pool_disown(reloader->engine->threads, reloader);
    files_drop(reloader);
    reloader->timer = sd_event_source_disable_unref(reloader->timer);
}
