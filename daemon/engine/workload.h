/*
 * What one policy governs, and its step: the source measures, the core decides, and the engine applies and
 * logs the decisions.
 */
#pragma once

#include "base/list.h"
#include "engine/audit.h"
#include "engine/continuous.h"
#include "engine/engine.h"
#include "engine/feature.h"
#include "engine/lock-client.h"
#include "engine/problem.h"
#include "engine/reclaim.h"
#include "engine/relief.h"
#include "engine/smaps-scan.h"
#include "engine/window-clock.h"
#include "linux/cgroup/psi.h"

/* A warning that was logged. Two are the same if their texts differ only in numbers, such as PIDs. */
typedef struct Warning {
    const char *format;
    uint64_t text_hash;
    uint64_t quiet_until_usec;
} Warning;

struct Workload {
    Workload *next, *prev;
    Engine *engine;
    Policy *policy;
    Governor governor;

    const Source *source;
    void *source_data;
    char **named_units; /* the primary names of the units that its policy names in full; the source owns it */
    bool needs_bus;     /* its source has begun to follow systemd */
    const CgroupStat *group; /* the cgroup around all its workers' own, if it is a process tree; or NULL */
    Feature *features;
    Problem *problems; /* oldest first */
    Audit audit;
    ReliefAudit relief_audit;
    Reclaimer reclaimer;
    ContinuousReclaimer continuous;
    SmapsScanner scanner;
    WindowClock window_clock;
    LockClient lock;

    uint64_t ceiling;      /* the tightest limit that somebody else set on it, or UNLIMITED */
    uint64_t fallback;     /* the budget when there is neither a ceiling nor a budget in the policy */
    uint64_t reserved;     /* the part of the budget for memory that its cgroup is not charged for */
    uint64_t host_reserve; /* it must free memory until the host has this much available; or 0 */
    uint64_t host_total;
    bool host_pages_only; /* for host_reserve, it may page out but use no other remedy */
    bool paused;          /* by the operator */
    uint64_t watch_only_until_usec;

    sd_event_source *timer;
    uint64_t due_usec;      /* of the next step */
    uint64_t earliest_usec; /* workload_wake() brings no step before this */

    Warning warnings[32]; /* of a fixed size, since some are about a lack of memory */
};

/* Takes the policy, even on failure. Give the workload a source, and then wake it. */
int workload_new(Engine *engine, Policy *policy, Workload **ret);
void workload_free(Workload *workload);
/* Takes the policy, even on failure. */
int workload_set_policy(Workload *workload, Policy *policy);

void workload_add_feature(Workload *workload, Feature *feature, const FeatureOps *ops);
Feature *workload_find_feature(const Workload *workload, const FeatureOps *ops);
int workload_add_member(Workload *workload, Member *member);
/* Removes it at once. Sources usually set sample.gone instead, so that the core sees the worker exit. */
void workload_remove_member(Workload *workload, Member *member);
/* The member that a process is part of, or NULL if the source does not follow that process. */
Member *workload_find_pid(const Workload *workload, pid_t pid);

uint64_t workload_budget(const Workload *workload);

/* Opens a cgroup's memory.pressure with the policy's trigger, or logs a warning. Set the handler first. */
void workload_watch_psi(Workload *workload, Psi *psi, const char *cgroup);

/* Asks for a step soon, or by some time; or takes one now. */
void workload_wake(Workload *workload);
void workload_wake_by(Workload *workload, uint64_t usec);
void workload_step(Workload *workload);

/* Logs an event. `outcome` may be NULL. */
void workload_report(Workload *workload, const Decision *decision, const Outcome *outcome);
/* Logs a failure, unless the same was logged a moment ago. `error` is a negative errno, or 0. */
void workload_warn_ratelimited(Workload *workload, Reason reason, int error, const char *format, ...)
    _printf_(4, 5);

/* apply.c: carries out one decision, and logs it. */
void decision_apply(Workload *workload, Decision *decision);

/* hooks.c: starts the hook for want.question, unless one is running. */
void member_ask(Member *member);
int hook_variable_add(char ***variables, const char *format, ...) _printf_(2, 3);
/* Adds "cannot start: CAUSE" or "ended with status N". */
void hook_end_describe(int status, Text *out);
int hook_variables_make(const Workload *workload, const Decision *facts, char ***ret);
/* The same, but about another of the worker's processes than its top one. */
int hook_variables_make_for(const Workload *workload, const Decision *facts, pid_t pid, const char *name,
                            char ***ret);
int member_run_recycle_command(Member *member, const Decision *decision);
int workload_run_throttle_command(Workload *workload, const Decision *decision);
