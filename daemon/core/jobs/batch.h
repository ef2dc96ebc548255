/* The job scheduler: how many jobs of a build or batch may start, and which are frozen until others end. */
#pragma once

#include "core/reason.h"
#include "core/types.h"

#define BATCH_PEAKS 64

/* What is known of a job before it runs. All zero for one that was never seen. */
typedef struct Forecast {
    uint64_t peak;
    bool cut_short; /* it did not finish, so it needs at least that much */
} Forecast;

typedef struct BatchWorker {
    /* Set from outside. */
    uint64_t key;         /* under which its peak is remembered, or 0 */
    uint64_t key_command; /* the hash of the command line that the key was made of */
    uint64_t kind;        /* the same for jobs that run the same program, or 0 */
    Forecast forecast;
    bool has_request; /* it was admitted through a JobRequest */
    bool can_retry;   /* it may be killed to free memory, and is then run again */

    uint64_t room; /* how far it may grow before the next step; 0 leaves that to limits.c */

    /* Time that the job has run, not counting time frozen: in all, and up to its last growth. */
    uint64_t run_usec, grew_run_usec;
    uint64_t seen_usec, seen_grew_usec, seen_weight, seen_cpu_usec;
    uint64_t jump; /* the most that it has gained within one reaction time; an average hides such bursts */
    uint64_t rest_peak;        /* the weight at rest from which its worst case is reckoned, or 0 */
    uint64_t frozen_usec;      /* since when it is frozen, or 0 */
    uint64_t freeze_at_weight; /* while there is no room for it, the weight at which to freeze it; or 0 */
    uint64_t need, likely;     /* further memory that it needs at worst, and probably */
    bool overdue;              /* it has waited for max_stall */
    bool paged_out;
    bool rests;     /* it has stopped growing, for now */
    bool preempted; /* it was killed, to be run again */
    bool had_peers; /* it has shared the budget with another job */

    /* For progress.c. */
    uint64_t active_usec;                  /* when it last started, grew, shrank or used the CPU */
    uint64_t window_usec, window_cpu_usec; /* its CPU time is measured from here */
    uint64_t all_frozen_usec;  /* for how long it has been frozen, not counting a present freeze */
    uint64_t task_frozen_usec; /* the same, in its present task */
    uint64_t task_peak, thawed_usec;
    Reason exemption; /* why it runs, up to the hard limit, though there is no room for it; or REASON_NONE */
} BatchWorker;

/* A job that asks to start. The caller owns the request, and removes it when the job has become a worker. */
typedef struct JobRequest {
    struct JobRequest *next, *prev;
    pid_t pid;
    char name[WORKER_NAME_SIZE];
    Forecast forecast;
    bool can_retry;
    bool admitted;
    uint64_t since_usec; /* of the first step that kept it waiting, or 0 */
    bool explained;
} JobRequest;

typedef struct FinishedJob {
    uint64_t peak, kind;
} FinishedJob;

typedef struct Batch {
    JobRequest *requests; /* newest first */
    unsigned slots;       /* for the jobserver: how many jobs there may be, those that exist included */
    unsigned n_jobs;

    /* Learned from the jobs of this run. */
    FinishedJob peaks[BATCH_PEAKS]; /* in order of size */
    size_t n_peaks;
    uint64_t n_finished;
    uint64_t record;   /* the highest weight of any job, also in earlier runs */
    uint64_t fastest;  /* the fastest growth of any job, in bytes a second */
    uint64_t regrowth; /* the most that a job has reached after a rest, as a share of its rest_peak */
    bool has_history;  /* set from outside: `record` is from a run of this command that finished */

    uint64_t active_usec; /* when a job was last admitted or thawed, or one that may run was last active */
    bool logged_overdue;

    bool uses_requests;
    bool pool_ignored; /* set from outside: tokens do not limit the number of jobs */
    bool logged_stuck;
} Batch;

void batch_step(Governor *governor);

/* The most jobs that a jobserver allows. */
unsigned batch_slots_max(const Governor *governor);
