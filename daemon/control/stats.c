#include "control/stats.h"

#include <syslog.h>

#include "linux/file.h"
#include "sources/tree/tree.h"
#include "sources/units/fleet.h"

#define FRESH_USEC MSEC(900)

/* The buffers are fixed, since events are logged when memory has run out. */
typedef struct Ledger {
    Feature feature;
    Counts counts;
    ActionStatus last;
    char message[512], advice[512];
    uint64_t measured_usec;
} Ledger;

static void ledger_logged(Feature *feature, const Event *event)
{
    Ledger *ledger = CONTAINER_OF(feature, Ledger, feature);
    const Decision *decision = event->decision;
    ledger->counts.actions[decision->action]++;
    ledger->counts.errors += event_priority(event) <= LOG_ERR;
    ledger->counts.kills +=
        decision->action == ACTION_KILL && decision->reason != REASON_LEFT_BEHIND && !event_is_dry_run(event);

    if (decision->reason == REASON_NO_ENFORCEMENT)
        string_copy(ledger->advice, sizeof(ledger->advice),
                    decision->detail ? decision->detail : "it is watched through /proc");
    else if (decision->reason == REASON_STOPPED)
        ledger->advice[0] = '\0';

    /* Neither a reload nor the end of a recycle should hide what was done, and why. */
    if (decision->reason == REASON_RELOADED || decision->reason == REASON_REPLACED ||
        decision->reason == REASON_NO_ENFORCEMENT)
        return;

    Text sentence = TEXT_FIXED(EVENT_SENTENCE_SIZE);
    event_sentence(event, &sentence);
    string_copy(ledger->message, sizeof(ledger->message), sentence.data);
    ledger->last = (ActionStatus){
        .time_usec = event->time_usec,
        .pid = (uint64_t)decision->pid,
        .action = action_code(decision->action),
        .reason = reason_code(decision->reason),
        .message = ledger->message,
    };
}

static void ledger_free(Feature *feature)
{
    free(CONTAINER_OF(feature, Ledger, feature));
}

static const FeatureOps ledger_ops = { .logged = ledger_logged, .free = ledger_free };

static Ledger *ledger_of(const Workload *workload)
{
    Feature *feature = workload_find_feature(workload, &ledger_ops);
    return feature ? CONTAINER_OF(feature, Ledger, feature) : NULL;
}

int ledger_attach(Workload *workload)
{
    if (ledger_of(workload))
        return 0;

    Ledger *ledger = calloc(1, sizeof(Ledger));
    if (!ledger)
        return -ENOMEM;
    workload_add_feature(workload, &ledger->feature, &ledger_ops);
    return 0;
}

void workload_census(Workload *workload)
{
    workload->governor.want.census_usec = 0;
    workload_step(workload);
}

void workload_refresh(Workload *workload)
{
    Ledger *ledger = ledger_of(workload);
    if (ledger && now_usec() >= ledger->measured_usec + FRESH_USEC) {
        workload_census(workload);
        ledger->measured_usec = now_usec();
    }
}

static void pressure_source_find(const Workload *workload, WorkloadStatus *status)
{
    const Tree *tree = tree_of(workload);
    const Fleet *fleet = !tree && workload->policy->match.units ? workload->source_data : NULL;
    status->has_pressure = tree && tree->stall.fd >= 0;
    if (fleet)
        LIST_FOREACH(slice, fleet->slices)
            status->has_pressure |= slice->stall.fd >= 0;
    status->own_pressure = status->has_pressure && (!tree || tree->placement);
}

Measured workload_measured(const Workload *workload)
{
    const Ledger *ledger = ledger_of(workload);
    Measured measured = { .status = workload_status(&workload->governor) };
    pressure_source_find(workload, &measured.status);

    /* The core does not tell a pause from the moments in which a run's command handles a signal. */
    if (measured.status.paused && !workload->paused) {
        measured.status.paused = false;
        measured.status.state = "signalled";
    }
    if (ledger) {
        measured.counts = ledger->counts;
        measured.status.last = ledger->last;
        measured.status.advice = ledger->advice[0] && !measured.status.enforced ? ledger->advice : NULL;
    }
    return measured;
}
