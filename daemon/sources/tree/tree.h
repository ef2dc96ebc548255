/*
 * The Source for a tree of processes: the command of `run`, or a service's pool.
 * With a Placement it is the cgroup back end, and without one the proc back end.
 */
#pragma once

#include "base/map.h"
#include "linux/cgroup/psi.h"
#include "sources/tree/backend-cgroup.h"
#include "sources/tree/process.h"

typedef struct Tree Tree;

/* A worker's processes, or the leader's. */
struct Branch {
    Member member;
    Branch *next, *prev;
    Tree *tree;

    Process *processes;
    Process *top;              /* NULL once it has exited */
    sd_event_source *top_exit; /* on its pidfd, which can be signalled with no descriptor to spare */
    Slot *slot;
    char *home; /* the cgroup that its processes may be taken from, if it was adopted; or NULL */

    bool late;      /* it was placed with memory that stayed behind, so /proc weighs it too */
    bool whole;     /* launchers inside it do not split it, nor do those that it starts */
    bool dissolved; /* it turned out to be a launcher, and so was never a worker */
    bool killed;

    /* Whom to blame an OOM kill on: the likeliest of its processes to have died lately. */
    struct {
        pid_t pid;
        char name[WORKER_NAME_SIZE];
        uint64_t weight, usec;
        bool killed;
    } oom_victim;
    uint64_t n_oom_kills; /* in all */
    uint64_t oom_usec;    /* since when one has waited for its casualty, or 0 */
};

struct Tree {
    Workload *workload;
    Placement *placement;
    Psi psi;

    Map processes; /* by PID */
    Branch *branches;
    Branch *leader; /* NULL while nothing is attached */
    pid_t master;   /* the launcher that last forked a worker */

    bool detailed;      /* weigh every process, on either back end */
    bool keeps_orphans; /* memgov is their subreaper */

    bool changed;  /* something has happened since it was last measured */
    bool unsorted; /* a name or a launcher is new */
    bool rescan;   /* news was lost, or cannot be trusted */
    bool adopting; /* there are descendants outside the cgroups */
    uint64_t scanned_usec;
    pid_t scanned_last_pid;
    Pids foreign_pids; /* in order: the other processes that the last scan of /proc saw */
};

extern const Source tree_source;

/* Makes a new, empty tree the workload's source. */
int tree_new(Workload *workload, Tree **ret);

/* The workload's tree, or NULL if it has another source. */
static inline Tree *tree_of(const Workload *workload)
{
    return workload->source == &tree_source ? workload->source_data : NULL;
}

static inline Branch *branch_of(Member *member)
{
    return CONTAINER_OF(member, Branch, member);
}

static inline Process *tree_find(const Tree *tree, pid_t pid)
{
    return map_get(&tree->processes, (uint64_t)pid);
}

static inline uint64_t tree_now(const Tree *tree)
{
    return tree->workload->governor.sample.now_usec;
}

/*
 * Starts to govern a leader and its descendants; with a leader of 0, whatever tree_adopt() is given.
 * `top` is the workload's cgroup, from subtree_build(), or NULL for the proc back end.
 */
int tree_attach(Tree *tree, pid_t leader, const char *top);
/* Lets every process go, and takes the cgroups down. */
void tree_detach(Tree *tree);

/* Asks for a step that measures it, this soon. */
void tree_measure_again(Tree *tree, uint64_t usec);

/* Those of census.c and roles.c may not be called while decisions are applied. */

/* census.c: makes a stranger, with its descendants, a worker. */
int tree_adopt(Tree *tree, pid_t pid);
/* Looks for processes that no news told of. */
void tree_scan(Tree *tree);
void tree_on_proc_event(Workload *workload, const ProcEvent *proc_event);

/* roles.c: makes workers and launchers of the processes whose names have become known. */
void tree_sort(Tree *tree);
/* Makes a process and its ancestors launchers, so that each child is a worker. */
void tree_promote(Tree *tree, Process *process);

/* branch.c */
Branch *branch_new(Tree *tree);
void branch_free(Member *member);
void branch_set_top(Branch *branch, Process *process);
/* `stat` may be NULL, if it is yet to be read. */
Process *branch_add(Branch *branch, pid_t pid, pid_t parent, const ProcStat *stat);
void branch_take(Branch *branch, Process *process);
void process_remove(Process *process);

/* place.c */
void tree_place(Tree *tree);

/* measure.c */
void tree_observe(Workload *workload, bool measure_all);
