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

typedef struct Coroner {
    Feature feature;
    Tree *tree;
    Enclosure enclosure;

    uint64_t n_kills, n_unexplained, killed_usec;
    Death suspect, leader;
    Death largest[2]; /* of this second and the one before; they may well be alive */
    uint64_t cache, refaults, files_usec;
} Coroner;

static Coroner *coroner_of(Feature *feature)
{
    return CONTAINER_OF(feature, Coroner, feature);
}

static void largest_follow(Coroner *coroner, uint64_t now)
{
    if (now >= coroner->largest[0].usec + COINCIDENCE_USEC) {
        coroner->largest[1] = coroner->largest[0];
        coroner->largest[0] = (Death){ .usec = now };
    }

    Death *largest = &coroner->largest[0];
    LIST_FOREACH(branch, coroner->tree->branches) {
        LIST_FOREACH(process, branch->processes) {
            if (process->weight > largest->weight) {
                largest->pid = process->pid;
                largest->weight = process->weight;
            }
        }
    }
}

/* A victim's memory goes before it does, so its last sample may show next to nothing. */
static uint64_t recent_weight(const Coroner *coroner, const Process *process)
{
    uint64_t weight = process->weight;
    ARRAY_FOREACH(largest, coroner->largest, ELEMENTSOF(coroner->largest))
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

static void coroner_process_gone(Feature *feature, const Process *process)
{
    Coroner *coroner = coroner_of(feature);
    if (coroner->tree->placement || process->branch->killed)
        return;

    Death death = { .pid = process->pid, .weight = recent_weight(coroner, process), .usec = now_usec() };
    string_copy(death.name, sizeof(death.name), process->known ? process->name : "unknown");

    /* How the leader ended is known for sure, but only later. For the others, news of exits may tell. */
    const Death *suspect = &coroner->suspect;
    if (process == coroner->tree->leader->top)
        coroner->leader = death;
    else if ((process->exited ? process->killed : weight_is_large(coroner->tree, death.weight)) &&
             (suspect->pid == 0 || death.weight > suspect->weight ||
              death.usec > suspect->usec + COINCIDENCE_USEC))
        coroner->suspect = death;
}

static void death_report(Coroner *coroner, Death *death)
{
    Decision decision = { ACTION_OOM, REASON_KERNEL_KILL, .pid = death->pid, .name = death->name,
                          .bytes = death->weight };
    workload_report(coroner->feature.workload, &decision, NULL);
    coroner->n_unexplained--;
    death->pid = 0;
}

static void strangers_report(Coroner *coroner)
{
    Decision decision = { ACTION_WARN, REASON_KILL_NEARBY, .to = (unsigned)coroner->n_unexplained };
    workload_report(coroner->feature.workload, &decision, NULL);
    coroner->n_unexplained = 0;
}

static void kills_follow(Coroner *coroner, uint64_t now)
{
    uint64_t n_kills = enclosure_oom_kills(&coroner->enclosure);
    if (n_kills > coroner->n_kills) {
        coroner->n_unexplained += n_kills - coroner->n_kills;
        coroner->n_kills = n_kills;
        coroner->killed_usec = now;
    }

    if (coroner->n_unexplained == 0)
        return;
    if (coroner->suspect.pid > 0 && distance(coroner->suspect.usec, coroner->killed_usec) <= COINCIDENCE_USEC)
        death_report(coroner, &coroner->suspect);
    else if (now > coroner->killed_usec + COINCIDENCE_USEC && coroner->leader.pid == 0)
        strangers_report(coroner);
}

static void coroner_sampled(Feature *feature)
{
    Coroner *coroner = coroner_of(feature);
    Sample *sample = &feature->workload->governor.sample;
    if (coroner->tree->placement)
        return;
    largest_follow(coroner, sample->now_usec);
    kills_follow(coroner, sample->now_usec);

    /* The enclosure's cache competes with the workload only where its limit is the budget. */
    if (sample->budget != feature->workload->ceiling)
        return;
    if (sample->now_usec >= coroner->files_usec + FILES_POLL_USEC) {
        enclosure_files(&coroner->enclosure, &coroner->cache, &coroner->refaults);
        coroner->files_usec = sample->now_usec;
    }
    sample->cache = coroner->cache;
    sample->refaults = coroner->refaults;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void coroner_finished(Feature *feature, int *status)
{
    Coroner *coroner = coroner_of(feature);
    if (coroner->n_unexplained > 0 && *status == STATUS_KILLED && coroner->leader.pid > 0)
        death_report(coroner, &coroner->leader);
    if (coroner->n_unexplained > 0)
        strangers_report(coroner);
}

static void coroner_free(Feature *feature)
{
    enclosure_close(&coroner_of(feature)->enclosure);
    free(coroner_of(feature));
}

int coroner_attach(Launch *launch)
{
    static const FeatureOps ops = {
        .sampled = coroner_sampled,
        .process_gone = coroner_process_gone,
        .finished = coroner_finished,
        .free = coroner_free,
    };

    Coroner *coroner = calloc(1, sizeof(Coroner));
    if (!coroner)
        return -ENOMEM;

    coroner->tree = launch->tree;
    enclosure_open(&coroner->enclosure);
    coroner->n_kills = enclosure_oom_kills(&coroner->enclosure);
    workload_add_feature(launch->workload, &coroner->feature, &ops);
    return 0;
}
