/* One thing that memgov does or declines to do, with the figures that explain it. */
#pragma once

#include "core/reason.h"
#include "core/types.h"

#define DECISION_SKIPPED_MAX 3

/* The most in one step, beside two for each vacancy. No stage decides more than twice about one worker. */
#define DECISIONS_PER_WORKER 6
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
    pid_t pid;          /* of the worker, unless it is about another process */
    const char *name;   /* likewise */
    uint64_t bytes;     /* the worker's weight, or the workload's use */
    uint64_t limit;     /* what was crossed or neared */
    uint64_t amount;    /* a further size, such as bytes paged out */
    uint64_t usec;      /* how long it has lasted, or how long is left */
    int64_t growth;     /* bytes a minute */
    unsigned from, to;  /* counts, such as parallelism before and after */
    const char *detail; /* free text; may come from anybody */
    bool routine;       /* frequent and harmless, so `run` only sums it up on a terminal */
    Skipped skipped[DECISION_SKIPPED_MAX];
} Decision;
