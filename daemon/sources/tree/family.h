/* Tells a master from a worker with helpers, by comparing a process with its relatives. It does no I/O. */
#pragma once

#include "base/quantity.h"
#include "linux/proc/traits.h"

#define FAMILY_MAX 64

/* Shells, timeout, tini and sudo stay far below this, and interpreters with an application above. */
#define WRAPPER_BYTES MIB(2)

/* By then, a fork that was made only to call exec has done so. */
#define FORK_SETTLED_USEC MSEC(200)

typedef struct Relative {
    pid_t pid, parent;
    bool is_outside; /* the parent or a sibling of the worker, which is here only for comparison */
    bool forked;     /* it has not called exec */
    unsigned n_threads;
    uint64_t age_usec;
    uint64_t name;    /* a hash of the names of its program and its script */
    uint64_t command; /* a hash of its command line, or 0 */
    Traits traits;
} Relative;

/* A worker's processes, with its parent and a few of its siblings. Parents come before their children. */
typedef struct Family {
    Relative relatives[FAMILY_MAX];
    size_t n;
    bool known_worker; /* the policy names its top process, or that replaced a worker */
} Family;

/* In rising order of caution. */
typedef enum Verdict {
    VERDICT_WORKER,
    VERDICT_STARTING, /* a new program of its own, which may be loading before it forks */
    VERDICT_UNSURE,
    VERDICT_MASTER,
} Verdict;

/* Judges the relative `pid`. With VERDICT_MASTER, `ret_master` is it or the descendant that it wraps. */
Verdict family_judge(const Family *family, pid_t pid, pid_t *ret_master);
