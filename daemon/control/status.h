/* The current state of workloads and workers, which the daemon sends to status, top, why and the metrics. */
#pragma once

#include "base/json-get.h"
#include "base/text.h"
#include "core/governor.h"

/* Here and below, strings are borrowed, and NULL when they do not apply or the client may not see them. */
typedef struct WorkerStatus {
    uint64_t pid;
    const char *name, *unit, *container, *command;
    const char *state;
    const char *cause, *spared; /* reason codes: why it is due for recycling, and why that is deferred */
    const char *next;           /* a sentence; only when the worker itself was asked about */
    uint64_t weight, resident, n_processes, age_usec;
    uint64_t limit; /* the weight at which it is recycled */
    int64_t growth; /* bytes a minute */
    uint64_t left_usec;

    /* With workers.high = auto: a code and a sentence for where the limit comes from. */
    const char *basis, *grounds;
    uint64_t sound_weight; /* or UNLIMITED */
} WorkerStatus;

typedef struct ActionStatus {
    uint64_t time_usec, pid;
    const char *action, *reason, *message;
} ActionStatus;

/* See engine/problem.h. */
typedef struct ProblemStatus {
    const char *reason, *key, *message, *detail, *fix;
    bool minor;
} ProblemStatus;

#define PROBLEMS_MAX 16

typedef struct ProblemList {
    ProblemStatus items[PROBLEMS_MAX];
    size_t n;
    uint64_t n_unlisted;
} ProblemList;

#define SAVING_UNKNOWN ((Saving){ UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED })

typedef struct WorkloadStatus {
    const char *name, *pool;
    const char *state, *next;
    bool enforced, paused, recycling_paused, observing;

    uint64_t used, weight, cache, budget;
    int64_t growth;
    uint64_t left_usec; /* until the budget is full */
    unsigned pressure, threshold;
    uint64_t stall_usec;
    bool has_pressure; /* if false, `pressure` and `stall_usec` are 0 */
    bool own_pressure; /* if false, they are those of the enclosing cgroup, or of the host */

    uint64_t n_workers, n_frozen, n_held, n_leaving, n_waiting, n_leaking;
    uint64_t parallelism; /* the maximum that throttling now allows, or UNLIMITED */
    uint64_t heaviest, min_left_usec;

    /* Requests that helped, those that did not, and what both gave; UNLIMITED without relief. */
    uint64_t n_relieved, n_not_relieved, relieved_bytes;

    /* With workers.high = auto; otherwise, and while nothing is known, UNLIMITED. */
    uint64_t n_learning;
    uint64_t learnt_min, learnt_max, sound_min, sound_max;

    /* With reclaim.continuous; otherwise UNLIMITED. */
    Saving saving;
    uint64_t written_today;

    ProblemList problems;
    uint64_t n_faults; /* problems that are not minor */

    ActionStatus last;
    WorkerStatus *workers; /* heaviest first, the leader among them */
    size_t n_listed;
    uint64_t n_unlisted, unlisted_weight;
} WorkloadStatus;

/* Events since the workload was loaded. */
typedef struct EventCounts {
    uint64_t actions[N_ACTIONS];
    uint64_t errors;
    uint64_t not_relieved, relieved_bytes;
    uint64_t kills; /* only kills that can lose work */
} EventCounts;

typedef struct WorkloadReport {
    WorkloadStatus status;
    EventCounts counts;
} WorkloadReport;

typedef struct Status {
    uint64_t time_usec;
    WorkloadStatus *workloads;
    size_t n_workloads;
    ProblemList problems; /* those of no running workload */
} Status;

/* status-take.c: fills in the fields that follow from the governor's state. */
WorkloadStatus workload_status(const Governor *governor);
WorkerStatus worker_status(const Governor *governor, const Worker *worker);

/* A workload of adopted processes has a placeholder for a leader, with no PID. */
static inline bool worker_exists(const Worker *worker)
{
    return !worker->is_leader || worker->pid > 0;
}
bool governor_is_empty(const Governor *governor);
/* Tells a unit that systemd is stopping from one in workers.protect: both have `is_protected` set. */
bool worker_is_being_stopped(const Governor *governor, const Worker *worker);

/* status-json.c: the writers add members to an open object, and leave the list of workers to the caller. */
void workload_status_write(const WorkloadStatus *workload, Text *out);
void worker_status_write(const WorkerStatus *worker, Text *out);
void problem_list_write(const ProblemList *problems, Text *out);
int status_read(const json_t *reply, Status *ret);
void status_done(Status *status);

/* next-action.c: what would happen next, as a sentence with no names in it. */
void workload_next_action(const Governor *governor, Text *out);
void worker_next_action(const Governor *governor, const Worker *worker, Text *out);
/* A phrase for the reason code of a recycle or of its deferral; NULL for any other code. */
const char *reason_phrase(const char *code);
