#include "sources/pool/leader.h"

#include <stdio.h>
#include <unistd.h>

#include "base/strv.h"
#include "linux/cgroup/subtree.h"

/* systemd's default TimeoutStartSec=. After that, the program is taken to be the service's own. */
#define START_USEC SECONDS(90)
/* How long a start is taken to last where the programs cannot be read. */
#define BLIND_START_USEC SECONDS(5)

typedef struct Candidate {
    pid_t pid;
    ProcStat stat;
    size_t n_children;
    bool has_parent;
} Candidate;

static void pids_collect(const char *cgroup, Pids *all)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    cgroup_pids(cgroup, &pids);
    ARRAY_FOREACH(pid, pids.items, pids.n)
        pids_add(all, *pid);

    _cleanup_(strv_freep) char **names = NULL;
    cgroup_children(cgroup, &names);
    STRV_FOREACH(name, names)
        if (!streq(*name, SUBTREE_CONTROL))
            pids_collect(cgroup_child(cgroup, *name).text, all);
}

static bool candidate_beats(const Candidate *a, const Candidate *b)
{
    return a->n_children != b->n_children ? a->n_children > b->n_children
                                          : a->stat.start_ticks < b->stat.start_ticks;
}

pid_t leader_find(const char *cgroup)
{
    _cleanup_(pids_done) Pids pids = { 0 };
    pids_collect(cgroup, &pids);
    _cleanup_free_ Candidate *candidates = calloc(pids.n + 1, sizeof(Candidate));
    if (!candidates)
        return 0;

    size_t n = 0;
    ARRAY_FOREACH(pid, pids.items, pids.n)
        if (proc_stat_read(*pid, &candidates[n].stat) == 0 && !candidates[n].stat.dead)
            candidates[n++].pid = *pid;

    ARRAY_FOREACH(child, candidates, n) {
        ARRAY_FOREACH(parent, candidates, n) {
            parent->n_children += child->stat.ppid == parent->pid;
            child->has_parent |= child->stat.ppid == parent->pid;
        }
    }

    const Candidate *best = NULL;
    ARRAY_FOREACH(candidate, candidates, n)
        if (!candidate->has_parent && (!best || candidate_beats(candidate, best)))
            best = candidate;
    return best ? best->pid : 0;
}

static int program_directory_read(pid_t pid, char ret[static PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    ssize_t length = readlink(link, ret, PATH_MAX);
    char *slash = length > 0 ? memrchr(ret, '/', (size_t)length) : NULL;
    if (!slash)
        return length < 0 ? -errno : -EINVAL;
    *slash = '\0';
    return 0;
}

/*
 * Only these two types are active before their program runs. Until then the process runs systemd's code: as
 * a fork of the manager, or from version 255 as a helper that is installed beside it.
 */
bool leader_is_starting(pid_t pid, const ProcStat *stat, const char *type)
{
    uint64_t age = proc_age_usec(stat->start_ticks);
    if ((!streq(type, "simple") && !streq(type, "idle")) || age >= START_USEC)
        return false;

    char own[PATH_MAX], managers[PATH_MAX];
    if (program_directory_read(pid, own) < 0 || program_directory_read(1, managers) < 0)
        return age < BLIND_START_USEC;
    return streq(own, managers);
}
