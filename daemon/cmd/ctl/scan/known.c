/* Loads the presets, and finds the policies that match each service already. */
#include "base/strv.h"
#include "cmd/ctl/scan/scan.h"
#include "linux/file.h"
#include "policy/policy-file.h"
#include "policy/preset.h"
#include "sources/match.h"

/* A file that cannot be loaded is only noted. */
static int policies_add(Scan *scan, Policies *policies, const char *what)
{
    _cleanup_(text_done) Text faults = { 0 };
    if (array_reserve((void **)&policies->items, &policies->capacity, policies->n + 1, sizeof(Policy *)) < 0)
        return -ENOMEM;
    if (policy_load(&(PolicySource){ .policy = what }, &policies->items[policies->n], &faults) == 0)
        policies->n++;
    else
        scan_note(scan, "%s is not taken into account; 'memgov check' on it tells why.", what);
    return 0;
}

int presets_load(Scan *scan)
{
    _cleanup_(strv_freep) char **names = NULL;
    int r = preset_names_list(&names);
    STRV_FOREACH(name, names) {
        /* By its bare name, a file in the working directory would come first. */
        _cleanup_(text_done) Text setting = { 0 }, faults = { 0 };
        Policies *presets = &scan->presets;
        text_addf(&setting, "workload.preset=%s", *name);
        PolicySource source = { .name = *name, .settings = (char *[]){ setting.data, NULL } };
        if (setting.cut ||
            array_reserve((void **)&presets->items, &presets->capacity, presets->n + 1, sizeof(Policy *)) < 0)
            return -ENOMEM;
        presets->n += policy_load(&source, &presets->items[presets->n], &faults) == 0;
    }
    return r;
}

static bool names_match(const Policy *policy, const ScanService *service)
{
    return (service->unit && match_takes_unit(policy, service->unit)) ||
           (service->container && match_takes_container(policy, service->container));
}

static void pid_file_match(Scan *scan, const Policy *policy)
{
    PidFile file;
    PidFileFault fault;
    if (pid_file_read(policy->match.pid_file, &file, &fault) < 0)
        return;
    const ScanProcess *process = scan_process_find(&scan->processes, file.pid);
    if (process && process->service)
        process->service->policy = process->service->policy ?: policy;
}

static void policy_match(Scan *scan, const Policy *policy)
{
    size_t n_named = 0;
    SERVICE_FOREACH(service, scan)
    if (names_match(policy, service)) {
        service->policy = service->policy ?: policy;
        n_named++;
    }

    /* Only systemd knows a unit's aliases, and only the processes tell what a command matches. */
    _cleanup_(matches_done) Matches matches = { 0 };
    if (policy->match.containers || n_named >= MAX(strv_length(policy->match.units), 1) ||
        match_list(policy, &matches) < 0)
        return;
    ARRAY_FOREACH(match, matches.items, matches.n) {
        const ScanProcess *process = scan_process_find(&scan->processes, match->pid);
        SERVICE_FOREACH(service, scan)
        if (match->unit ? service->unit && streq(service->unit, match->unit)
                        : process && process->service == service)
            service->policy = service->policy ?: policy;
    }
}

int policies_match(Scan *scan, const char *directory)
{
    _cleanup_(strv_freep) char **paths = NULL, **others = NULL;
    int r = policy_files_list(&paths);
    if (r < 0)
        scan_note(scan, "What is governed may not be marked, since " POLICY_DIRECTORY " cannot be read: %s.",
                  strerror(-r));
    if (directory && !file_is_same(directory, POLICY_DIRECTORY))
        ini_files_list(directory, SIZE_MAX, &others);

    r = 0;
    STRV_FOREACH(path, paths)
        r = r < 0 ? r : policies_add(scan, &scan->policies, *path);
    STRV_FOREACH(path, others)
        r = r < 0 ? r : policies_add(scan, &scan->policies, *path);
    ARRAY_FOREACH(policy, scan->policies.items, scan->policies.n)
        ((*policy)->match.pid_file ? pid_file_match : policy_match)(scan, *policy);

    ARRAY_FOREACH(process, scan->processes.items, scan->processes.n)
        if (process->is_memgov_run && process->service)
            process->service->is_under_run = true;
    return r;
}
