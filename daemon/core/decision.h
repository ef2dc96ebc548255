/* One thing that memgov does or declines to do, with the figures that explain it. */
#pragma once

#include "core/reason.h"
#include "core/types.h"

#define DECISION_SKIPPED_MAX 3

/* Bounds on one step's decisions, which are allocated ahead. Each awaited replacement may add two more. */
#define DECISIONS_PER_WORKER 8 /* no stage decides more than twice about one worker */
#define DECISIONS_PER_WORKLOAD 16

/* A worker that was considered as well, and why it was passed over. */
typedef struct Skipped {
    const Worker *worker;
    Reason reason;
} Skipped;

/* Figures that do not apply are zero. */
typedef struct Decision {
    Action action;
    Reason reason;
    Worker *worker;     /* NULL when it is about the whole workload */
    pid_t pid;          /* the worker's, unless the decision is about another process */
    const char *name;   /* likewise */
    uint64_t bytes;     /* the worker's weight, or the workload's use */
    uint64_t limit;     /* the limit that was crossed or neared */
    uint64_t amount;    /* a further size, such as bytes paged out */
    uint64_t usec;      /* how long the condition has lasted, or how long is left */
    int64_t growth;     /* bytes a minute */
    unsigned from, to;  /* counts, such as parallelism before and after */
    const char *detail; /* free text, which may hold untrusted input */
    bool routine;       /* frequent and harmless: on a terminal, `run` only prints a total */
    Skipped skipped[DECISION_SKIPPED_MAX];
} Decision;
