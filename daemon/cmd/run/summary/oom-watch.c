/*
 * memgov's own cgroup counts the OOM kills of all its processes, without their PIDs. So a kill is attributed
 * to the workload only if one of its processes exited at that time, and was a likely victim.
 */
#include "cmd/run/summary/oom-watch.h"

#include "cmd/run/summary/own-cgroup.h"
#include "linux/file.h"

#define COINCIDENCE_USEC SECONDS(1)
#define FILES_POLL_USEC MSEC(250)

typedef struct ProcessNote {
    pid_t pid; /* 0: none */
    char name[WORKER_NAME_SIZE];
    uint64_t weight, usec;
} ProcessNote;

struct OomWatch {
    const Tree *tree;
    OwnCgroup own_cgroup;

    uint64_t n_kills, n_unexplained, killed_usec;
    ProcessNote suspect, leader;
    ProcessNote largest[2]; /* the heaviest process of this second, and of the one before */
    uint64_t cache, refaults, files_usec;
};

static void largest_follow(OomWatch *watch, uint64_t now)
{
    if (now >= watch->largest[0].usec + COINCIDENCE_USEC) {
        watch->largest[1] = watch->largest[0];
        watch->largest[0] = (ProcessNote){ .usec = now };
    }

    ProcessNote *largest = &watch->largest[0];
    LIST_FOREACH(branch, watch->tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            if (process->weight > largest->weight) {
                largest->pid = process->pid;
                largest->weight = process->weight;
            }
        }
    }
}

/* A victim's memory is freed before it exits, so its last sample may show next to nothing. */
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

    ProcessNote gone = { .pid = process->pid, .weight = recent_weight(watch, process), .usec = now_usec() };
    string_copy(gone.name, sizeof(gone.name), process->known ? process->name : "unknown");

    /* The leader's exit status comes later. For other processes, the exit event shows a SIGKILL. */
    const ProcessNote *suspect = &watch->suspect;
    if (process == watch->tree->leader->top)
        watch->leader = gone;
    else if ((process->exited ? process->killed : weight_is_large(watch->tree, gone.weight)) &&
             (suspect->pid == 0 || gone.weight > suspect->weight ||
              gone.usec > suspect->usec + COINCIDENCE_USEC))
        watch->suspect = gone;
}

static void kill_report(OomWatch *watch, ProcessNote *gone)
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
    if (watch->suspect.pid > 0 && distance(watch->suspect.usec, watch->killed_usec) <= COINCIDENCE_USEC)
        kill_report(watch, &watch->suspect);
    else if (now > watch->killed_usec + COINCIDENCE_USEC && watch->leader.pid == 0)
        foreign_kills_report(watch);
}

void oom_watch_sample(OomWatch *watch)
{
    Sample *sample = &watch->tree->workload->governor.sample;
    largest_follow(watch, sample->now_usec);
    kills_follow(watch, sample->now_usec);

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
