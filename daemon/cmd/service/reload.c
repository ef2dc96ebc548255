#include "cmd/service/reload.h"

#include "base/strv.h"
#include "policy/policy-file.h"
#include "sources/match.h"
#include "sources/source.h"

static int workload_start(Engine *engine, Policy *policy)
{
    Workload *workload;
    int r = workload_new(engine, policy, &workload);
    if (r < 0)
        return r;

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

    if (workload)
        workload_free(workload);
    return workload_start(engine, policy);
}

static void name_from_path(const char *path, char *ret, size_t size)
{
    const char *name = strrchr(path, '/') + 1;
    string_copy(ret, MIN(size, strlen(name) - strlen(".ini") + 1), name);
}

static void file_load(Engine *engine, const char *path)
{
    _cleanup_(text_done) Text faults = { 0 };
    _cleanup_(policy_freep) Policy *policy = NULL;
    char name[NAME_MAX + 1];
    name_from_path(path, name, sizeof(name));

    int r = policy_load(&(PolicySource){ .policy = path, .for_daemon = true }, &policy, &faults);
    Workload *owner = r >= 0 ? pool_owner(engine, policy) : NULL;
    uid_t uid;
    if (r >= 0 && match_user(policy, &uid) < 0) {
        text_addf(&faults, "%s: there is no user '%s'\n", path, policy->match.user);
    } else if (owner) {
        text_addf(&faults, "%s: %s belongs to the workload '%s'\n", path, policy->match.pool,
                  owner->policy->name);
    } else if (r >= 0) {
        later_pools_free(engine, policy);
        r = policy_take(engine, TAKE_PTR(policy));
    }

    if (r < 0 && faults.length == 0)
        text_addf(&faults, "%s: %s\n", path, strerror(-r));
    if (faults.length > 0)
        engine_report_faults(engine, name, faults.data,
                             engine_find(engine, name) ? "the last good policy stays in force"
                                                       : "it is not governed");
}

static bool files_have(char *const *paths, const char *workload)
{
    STRV_FOREACH(path, paths) {
        char name[NAME_MAX + 1];
        name_from_path(*path, name, sizeof(name));
        if (streq(name, workload))
            return true;
    }
    return false;
}

void workloads_reload(Engine *engine)
{
    _cleanup_(strv_freep) char **paths = NULL;
    int r = policy_files_list(&paths);
    if (r < 0) {
        Text text = TEXT_FIXED(256);
        text_addf(&text, "cannot list " POLICY_DIRECTORY ", so nothing changes: %s", strerror(-r));
        engine_report(engine, "memgov", &(Decision){ ACTION_WARN, REASON_BAD_POLICY, .detail = text.data });
        return;
    }

    LIST_FOREACH(workload, engine->workloads)
        if (!files_have(paths, workload->policy->name))
            workload_free(workload);
    STRV_FOREACH(path, paths)
        file_load(engine, *path);
    sources_reloaded(engine);
}
