#include "control/stats.h"

#include <syslog.h>

#include "linux/file.h"

#define FRESH_USEC MSEC(900)

/* The buffers are fixed, since events are logged when memory has run out. */
typedef struct WorkloadStats {
    Feature feature;
    EventCounts counts;
    ActionStatus last;
    char message[512];
    uint64_t measured_usec;
} WorkloadStats;

static void workload_stats_logged(Feature *feature, const Event *event)
{
    WorkloadStats *stats = CONTAINER_OF(feature, WorkloadStats, feature);
    const Decision *decision = event->decision;
    stats->counts.actions[decision->action]++;
    stats->counts.errors += event_priority(event) <= LOG_ERR;
    stats->counts.not_relieved += decision->reason == REASON_NOT_RELIEVED;
    if (decision->reason == REASON_GAVE_BACK || decision->reason == REASON_NOT_RELIEVED)
        stats->counts.relieved_bytes += decision->amount;
    stats->counts.kills +=
        decision->action == ACTION_KILL && decision->reason != REASON_LEFT_BEHIND && !event_is_dry_run(event);

    /* No reload, end of a recycle, problem or routine summary should hide what was done, and why. */
    static const Reason not_last[] = {
        REASON_RELOADED,   REASON_REPLACED, REASON_NO_ENFORCEMENT, REASON_NO_PRESSURE_DATA, REASON_NO_EFFECT,
        REASON_NO_WORKERS, REASON_NO_BUS,   REASON_OVER_BUDGET,    REASON_NO_RECLAIM,       REASON_COLD
    };
    ARRAY_FOREACH(reason, not_last, ELEMENTSOF(not_last))
        if (*reason == decision->reason)
            return;

    Text sentence = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    event_sentence(event, &sentence);
    string_copy(stats->message, sizeof(stats->message), sentence.data);
    stats->last = (ActionStatus){
        .time_usec = event->time_usec,
        .pid = (uint64_t)decision->pid,
        .action = action_code(decision->action),
        .reason = reason_code(decision->reason),
        .message = stats->message,
    };
}

static void workload_stats_free(Feature *feature)
{
    free(CONTAINER_OF(feature, WorkloadStats, feature));
}

static const FeatureOps workload_stats_ops = { .logged = workload_stats_logged, .free = workload_stats_free };

static WorkloadStats *workload_stats_of(const Workload *workload)
{
    Feature *feature = workload_find_feature(workload, &workload_stats_ops);
    return feature ? CONTAINER_OF(feature, WorkloadStats, feature) : NULL;
}

int workload_stats_attach(Workload *workload)
{
    if (workload_stats_of(workload))
        return 0;

    WorkloadStats *stats = calloc(1, sizeof(WorkloadStats));
    if (!stats)
        return -ENOMEM;
    workload_add_feature(workload, &stats->feature, &workload_stats_ops);
    return 0;
}

void workload_measure_all(Workload *workload)
{
    workload->governor.want.measure_all_usec = 0;
    workload_step(workload);
}

void workload_refresh(Workload *workload)
{
    WorkloadStats *stats = workload_stats_of(workload);
    if (stats && now_usec() >= stats->measured_usec + FRESH_USEC) {
        workload_measure_all(workload);
        stats->measured_usec = now_usec();
    }
}

size_t problems_list(const Problem *problems, bool with_details, ProblemList *ret)
{
    size_t n_faults = 0;
    *ret = (ProblemList){ 0 };
    for (const Problem *problem = problems; problem; problem = problem->next) {
        n_faults += !problem->minor;
        if (ret->n == PROBLEMS_MAX) {
            ret->n_unlisted++;
            continue;
        }
        ret->items[ret->n++] = (ProblemStatus){
            .reason = reason_code(problem->reason),
            .key = problem->key,
            .message = problem->message,
            .detail = with_details ? problem->detail : NULL,
            .fix = problem->fix,
            .minor = problem->minor,
        };
    }
    return n_faults;
}

/* The other states are more urgent, or say already that nothing is done. */
static const char *state_with_problems(const Workload *workload, const WorkloadStatus *status)
{
    bool calm = streq(status->state, "ok") || streq(status->state, "observing");
    if (status->n_faults > 0 && (calm || streq(status->state, "empty")))
        return "degraded";
    if (calm && problems_find(workload->problems, REASON_NO_WORKERS, workload->audit.workers_key))
        return "no-workers";
    return status->state;
}

WorkloadReport workload_report_get(const Workload *workload)
{
    const WorkloadStats *stats = workload_stats_of(workload);
    WorkloadReport report = { .status = workload_status(&workload->governor) };
    PressureScope scope = workload->source->pressure_scope(workload);
    report.status.has_pressure = scope != PRESSURE_UNKNOWN;
    report.status.own_pressure = scope == PRESSURE_OWN;

    /* The core also reports a pause while the command of `run` handles a signal. */
    if (report.status.paused && !workload->paused) {
        report.status.paused = false;
        report.status.state = "signalled";
    }
    if (stats) {
        report.counts = stats->counts;
        report.status.last = stats->last;
    }
    if (workload->policy->relief.method != RELIEF_NONE) {
        report.status.n_relieved = report.counts.actions[ACTION_RELIEVED];
        report.status.n_not_relieved = report.counts.not_relieved;
        report.status.relieved_bytes = report.counts.relieved_bytes;
    }
    report.status.n_faults = problems_list(workload->problems, false, &report.status.problems);
    report.status.state = state_with_problems(workload, &report.status);
    return report;
}
