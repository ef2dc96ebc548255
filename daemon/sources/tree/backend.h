/*
 * How a process tree is measured and limited. The cgroup back end gives each worker a cgroup, where the
 * kernel counts and limits its memory. The proc back end only reads /proc, and freezes with SIGSTOP.
 */
#pragma once

#include "engine/workload.h"

typedef struct Branch Branch;
typedef struct NewProcesses NewProcesses;
typedef struct Tree Tree;

typedef struct OomCounts {
    unsigned n_kills;
    bool at_budget; /* the workload's own memory.max ran out, not an outer or a worker's limit */
} OomCounts;

typedef struct Backend {
    const char *name;
    bool enforces; /* the kernel keeps the limits, and counts this workload's stalls and OOM kills */

    /* The tree has its leader's branch by then. `close` follows even if `open` fails. */
    int (*open)(Tree *tree, const char *cgroup);
    void (*close)(Tree *tree);
    /* Opens tree->psi. */
    void (*watch_pressure)(Tree *tree);

    /* Lists the processes that the tree lacks, and that may belong to it. */
    int (*scan)(Tree *tree, NewProcesses *list);
    /* Moves new processes to where their worker is counted, and sets their `placed`. */
    void (*place)(Tree *tree);
    /* `thorough`: do not take an unchanged charge for an unchanged weight. */
    void (*measure_branch)(Branch *branch, WorkerSample *sample, bool thorough);
    /* Corrects the totals, which hold the sums over the workers. `refresh`: they were just measured. */
    void (*measure_total)(Tree *tree, Sample *sample, bool refresh);
    /* Whether the kernel will report the growth of every worker, so that polling is not needed. */
    bool (*reports_growth)(const Tree *tree);
    /* A cheap test. When it fails, no worker needs to be measured again. */
    bool (*may_have_changed)(Tree *tree);

    /* Sets the limits and the freezing that the core wants. */
    void (*reconcile)(Tree *tree);
    /* Undoes that for a branch that is being freed. */
    void (*release)(Branch *branch);

    /* The rest return -EOPNOTSUPP or UNLIMITED where the kernel cannot do it. */

    /* Kills a worker at one stroke, with processes that the tree has not seen yet. */
    int (*kill)(Branch *branch);
    /* `name` is a cgroup file, such as memory.swap.max. Reading gives the tightest limit that applies. */
    int (*write_limit)(Tree *tree, const char *name, uint64_t bytes);
    uint64_t (*read_limit)(const Tree *tree, const char *name);
    int (*count_oom)(const Tree *tree, OomCounts *ret);
} Backend;

extern const Backend backend_cgroup, backend_proc;
