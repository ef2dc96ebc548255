#include "cmd/run/summary/summary.h"

#include "cmd/run/summary/diagnosis-text.h"

typedef struct Closing {
    Feature feature;
    Tree *tree;
    Tally tally;
    bool strict;
} Closing;

static Closing *closing_of(Feature *feature)
{
    return CONTAINER_OF(feature, Closing, feature);
}

static void closing_stepped(Feature *feature)
{
    tally_add_step(&closing_of(feature)->tally, &feature->workload->governor);
}

static void closing_logged(Feature *feature, const Event *event)
{
    tally_add_decision(&closing_of(feature)->tally, &feature->workload->governor, event->decision);
}

static uint64_t event_count(const Placement *placement, const char *file, const char *key)
{
    char text[256];
    return cgroup_read(placement->top.path, file, text, sizeof(text)) < 0 ? 0 : keyed_get(text, key);
}

/* Samples can miss a process that lived for a moment, but the kernel's counters cannot. */
static void counters_take(Closing *closing)
{
    const Workload *workload = closing->feature.workload;
    const Placement *placement = closing->tree->placement;
    closing->tally.room = MIN(workload->ceiling, workload->host_total);
    if (!placement) {
        closing->tally.budget_was_hit = workload->governor.sample.budget == workload->ceiling;
        return;
    }

    closing->tally.budget_was_hit = event_count(placement, "memory.events.local", "oom") > 0;
    tally_settle_kills(&closing->tally, (unsigned)event_count(placement, "memory.events", "oom_kill"));
}

static void cause_report(Closing *closing, const Verdict *verdict, bool status_changed)
{
    Text text = TEXT_FIXED(1024);
    cause_format(&text, &closing->tally, verdict);
    if (status_changed)
        text_addf(&text, " With --strict, the status is %d.", STATUS_KILLED);

    bool lost_work = verdict->failed || verdict->cause == CAUSE_KILL;
    Decision decision = {
        .action = ACTION_WARN,
        .reason = lost_work ? REASON_OUT_OF_MEMORY : REASON_SLOWED,
        .bytes = closing->tally.at_peak.weight,
        .limit = closing->tally.last.budget,
        .amount = verdict->suggested,
        .detail = text.data,
    };
    workload_report(closing->feature.workload, &decision, NULL);
}

static void closing_finished(Feature *feature, int *status)
{
    Closing *closing = closing_of(feature);
    Workload *workload = feature->workload;
    counters_take(closing);

    Verdict verdict = tally_judge(&closing->tally, *status);
    bool unmasked = closing->strict && verdict_is_hidden_kill(&verdict);
    if (verdict.cause != CAUSE_NONE)
        cause_report(closing, &verdict, unmasked);

    /* --quiet is for a run in which all went well. */
    if (*status != 0 || verdict.cause != CAUSE_NONE)
        workload->engine->output.verbosity = VERBOSITY_NORMAL;

    Text text = TEXT_FIXED(512);
    summary_format(&text, &closing->tally, *status);
    Decision decision = {
        .action = ACTION_FINISH,
        .reason = REASON_EXITED,
        .bytes = closing->tally.at_peak.weight,
        .limit = closing->tally.last.budget,
        .usec = closing->tally.stall_usec,
        .detail = text.data,
    };
    workload_report(workload, &decision, NULL);
    if (unmasked)
        *status = STATUS_KILLED;
}

static void closing_free(Feature *feature)
{
    free(closing_of(feature));
}

int closing_attach(Launch *launch, bool strict)
{
    static const FeatureOps ops = {
        .stepped = closing_stepped,
        .logged = closing_logged,
        .finished = closing_finished,
        .free = closing_free,
    };

    Closing *closing = calloc(1, sizeof(Closing));
    if (!closing)
        return -ENOMEM;

    closing->tree = launch->tree;
    closing->strict = strict;
    workload_add_feature(launch->workload, &closing->feature, &ops);
    return 0;
}
