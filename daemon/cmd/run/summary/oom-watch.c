/*
 * memgov's own cgroup counts the OOM kills of all its processes, without their PIDs. So a kill is attributed
 * to the workload only if one of its processes exited at that time, and was a likely victim.
 */
#include "cmd/run/summary/oom-watch.h"

#include "cmd/run/summary/own-cgroup.h"
#include "linux/file.h"

#define FILES_POLL_USEC MSEC(250)

struct OomWatch {
    const Tree *tree;
    OwnCgroup own_cgroup;

    uint64_t n_kills, n_unexplained, killed_usec;
    OomVictim suspect, leader;
    uint64_t cache, refaults, files_usec;
};

/* The counter is shared with other processes, so a small one that merely exited then is not blamed. */
static bool suspect_is_likely(const OomWatch *watch)
{
    const OomVictim *suspect = &watch->suspect;
    LIST_FOREACH(branch, watch->tree->branches)
        if (!oom_victim_is_plausible(suspect, branch))
            return false;
    return suspect->pid > 0 && (suspect->killed || suspect->weight >= MIB(4)) &&
           distance(suspect->usec, watch->killed_usec) <= OOM_VICTIM_USEC;
}

void oom_watch_process_gone(OomWatch *watch, const Process *process)
{
    if (process->branch->killed)
        return;

    /* The leader's exit status comes later. */
    if (process_is_command(process))
        watch->leader = oom_victim_from(process);
    else
        oom_victim_consider(&watch->suspect, process);
}

static void kill_report(OomWatch *watch, OomVictim *gone)
{
    Decision decision = { ACTION_OOM, REASON_KERNEL_KILL, .pid = gone->pid, .name = gone->name,
                          .bytes = gone->weight };
    workload_report(watch->tree->workload, &decision, NULL);
    watch->n_unexplained--;
    gone->pid = 0;
}

static void foreign_kills_report(OomWatch *watch)
{
    Decision decision = { ACTION_WARN, REASON_KILL_NEARBY, .to = (unsigned)watch->n_unexplained };
    workload_report(watch->tree->workload, &decision, NULL);
    watch->n_unexplained = 0;
}

static void kills_follow(OomWatch *watch, uint64_t now)
{
    uint64_t n_kills = own_cgroup_oom_kills(&watch->own_cgroup);
    if (n_kills > watch->n_kills) {
        watch->n_unexplained += n_kills - watch->n_kills;
        watch->n_kills = n_kills;
        watch->killed_usec = now;
    }

    if (watch->n_unexplained == 0)
        return;
    if (suspect_is_likely(watch))
        kill_report(watch, &watch->suspect);
    else if (now > watch->killed_usec + OOM_VICTIM_USEC && watch->leader.pid == 0)
        foreign_kills_report(watch);
}

void oom_watch_sample(OomWatch *watch)
{
    Sample *sample = &watch->tree->workload->governor.sample;
    kills_follow(watch, sample->now_usec);

    /* A restart must come before the container's limit, against which memgov, the kernel and tmpfs count too.
     */
    uint64_t ceiling = watch->tree->workload->ceiling;
    if (watch->tree->has_commands && ceiling != UNLIMITED)
        sample->used =
            MAX(sample->used, less_by(own_cgroup_used(&watch->own_cgroup), ceiling - sample->budget));

    /* The page cache of memgov's own cgroup matters only if that cgroup's limit is the budget. */
    if (sample->budget != watch->tree->workload->ceiling)
        return;
    if (sample->now_usec >= watch->files_usec + FILES_POLL_USEC) {
        own_cgroup_files(&watch->own_cgroup, &watch->cache, &watch->refaults);
        watch->files_usec = sample->now_usec;
    }
    sample->cache = watch->cache;
    sample->refaults = watch->refaults;
}

void oom_watch_finish(OomWatch *watch, int status)
{
    if (watch->n_unexplained > 0 && status == STATUS_KILLED && watch->leader.pid > 0)
        kill_report(watch, &watch->leader);
    if (watch->n_unexplained > 0)
        foreign_kills_report(watch);
}

void oom_watch_free(OomWatch *watch)
{
    own_cgroup_close(&watch->own_cgroup);
    free(watch);
}

int oom_watch_new(const Tree *tree, OomWatch **ret)
{
    OomWatch *watch = *ret = calloc(1, sizeof(OomWatch));
    if (!watch)
        return -ENOMEM;

    watch->tree = tree;
    own_cgroup_open(&watch->own_cgroup);
    watch->n_kills = own_cgroup_oom_kills(&watch->own_cgroup);
    return 0;
}
