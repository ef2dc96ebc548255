/*
 * The enclosing group counts the kills of all that is in it, and names nobody. So a kill is taken for the
 * workload's only if one of its processes vanished at that time, and could have been the kernel's choice.
 */
#include "cmd/run/summary/oom-watch.h"

#include "cmd/run/summary/own-cgroup.h"
#include "linux/file.h"

#define COINCIDENCE_USEC SECONDS(1)
#define FILES_POLL_USEC MSEC(250)

typedef struct Death {
    pid_t pid; /* 0: none */
    char name[WORKER_NAME_SIZE];
    uint64_t weight, usec;
} Death;

struct OomWatch {
    const Tree *tree;
    OwnCgroup own_cgroup;

    uint64_t n_kills, n_unexplained, killed_usec;
    Death suspect, leader;
    Death largest[2]; /* of this second and the one before; they may well be alive */
    uint64_t cache, refaults, files_usec;
};

static void largest_follow(OomWatch *watch, uint64_t now)
{
    if (now >= watch->largest[0].usec + COINCIDENCE_USEC) {
        watch->largest[1] = watch->largest[0];
        watch->largest[0] = (Death){ .usec = now };
    }

    Death *largest = &watch->largest[0];
    LIST_FOREACH(branch, watch->tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            if (process->weight > largest->weight) {
                largest->pid = process->pid;
                largest->weight = process->weight;
            }
        }
    }
}

/* A victim's memory goes before it does, so its last sample may show next to nothing. */
static uint64_t recent_weight(const OomWatch *watch, const Process *process)
{
    uint64_t weight = process->weight;
    ARRAY_FOREACH(largest, watch->largest, ELEMENTSOF(watch->largest))
        if (largest->pid == process->pid)
            weight = MAX(weight, largest->weight);
    return weight;
}

/* The kernel picks the largest. A process that grew fast was larger than it was last seen to be. */
static bool weight_is_large(const Tree *tree, uint64_t weight)
{
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(other, branch->processes)
            if (other->weight / 2 > weight)
                return false;
    return weight >= MIB(4);
}

void oom_watch_process_gone(OomWatch *watch, const Process *process)
{
    if (process->branch->killed)
        return;

    Death death = { .pid = process->pid, .weight = recent_weight(watch, process), .usec = now_usec() };
    string_copy(death.name, sizeof(death.name), process->known ? process->name : "unknown");

    /* How the leader ended is known for sure, but only later. For the others, news of exits may tell. */
    const Death *suspect = &watch->suspect;
    if (process == watch->tree->leader->top)
        watch->leader = death;
    else if ((process->exited ? process->killed : weight_is_large(watch->tree, death.weight)) &&
             (suspect->pid == 0 || death.weight > suspect->weight ||
              death.usec > suspect->usec + COINCIDENCE_USEC))
        watch->suspect = death;
}

static void death_report(OomWatch *watch, Death *death)
{
    Decision decision = { ACTION_OOM, REASON_KERNEL_KILL, .pid = death->pid, .name = death->name,
                          .bytes = death->weight };
    workload_report(watch->tree->workload, &decision, NULL);
    watch->n_unexplained--;
    death->pid = 0;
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
    if (watch->suspect.pid > 0 && distance(watch->suspect.usec, watch->killed_usec) <= COINCIDENCE_USEC)
        death_report(watch, &watch->suspect);
    else if (now > watch->killed_usec + COINCIDENCE_USEC && watch->leader.pid == 0)
        foreign_kills_report(watch);
}

void oom_watch_sample(OomWatch *watch)
{
    Sample *sample = &watch->tree->workload->governor.sample;
    largest_follow(watch, sample->now_usec);
    kills_follow(watch, sample->now_usec);

    /* The enclosure's cache competes with the workload only where its limit is the budget. */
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
        death_report(watch, &watch->leader);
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
