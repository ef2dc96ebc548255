#include "cmd/run/summary/summary.h"

#include "cmd/run/summary/diagnosis-text.h"

typedef struct Summary {
    Feature feature;
    Tree *tree;
    RunStats stats;
    bool strict;
} Summary;

static Summary *summary_of(Feature *feature)
{
    return CONTAINER_OF(feature, Summary, feature);
}

static void summary_stepped(Feature *feature)
{
    run_stats_add_step(&summary_of(feature)->stats, &feature->workload->governor);
}

static void summary_logged(Feature *feature, const Event *event)
{
    run_stats_add_decision(&summary_of(feature)->stats, &feature->workload->governor, event->decision);
}

static uint64_t event_count(const Placement *placement, const char *file, const char *key)
{
    char text[256];
    return cgroup_read(placement->top.path, file, text, sizeof(text)) < 0 ? 0 : keyed_get(text, key);
}

/* Samples can miss a process that lived for a moment, but the kernel's counters cannot. */
static void counters_take(Summary *summary)
{
    const Workload *workload = summary->feature.workload;
    const Placement *placement = summary->tree->placement;
    summary->stats.room = MIN(workload->ceiling, workload->host_total);
    if (!placement) {
        summary->stats.budget_was_hit = workload->governor.sample.budget == workload->ceiling;
        return;
    }

    summary->stats.budget_was_hit = event_count(placement, "memory.events.local", "oom") > 0;
    run_stats_settle_kills(&summary->stats, (unsigned)event_count(placement, "memory.events", "oom_kill"));
}

static void cause_report(Summary *summary, const Diagnosis *diagnosis, bool status_changed)
{
    Text text = TEXT_FIXED(1024);
    cause_format(&text, &summary->stats, diagnosis);
    if (status_changed)
        text_addf(&text, " With --strict, the status is %d.", STATUS_KILLED);

    bool lost_work = diagnosis->failed || diagnosis->cause == CAUSE_KILL;
    Decision decision = {
        .action = ACTION_WARN,
        .reason = lost_work ? REASON_OUT_OF_MEMORY : REASON_SLOWED,
        .bytes = summary->stats.at_peak.weight,
        .limit = summary->stats.last.budget,
        .amount = diagnosis->suggested,
        .detail = text.data,
    };
    workload_report(summary->feature.workload, &decision, NULL);
}

static void summary_finished(Feature *feature, int *status)
{
    Summary *summary = summary_of(feature);
    Workload *workload = feature->workload;
    counters_take(summary);

    Diagnosis diagnosis = run_diagnose(&summary->stats, *status);
    bool unmasked = summary->strict && diagnosis_is_hidden_kill(&diagnosis);
    if (diagnosis.cause != CAUSE_NONE)
        cause_report(summary, &diagnosis, unmasked);

    /* --quiet is for a run in which all went well. */
    if (*status != 0 || diagnosis.cause != CAUSE_NONE)
        workload->engine->output.verbosity = VERBOSITY_NORMAL;

    Text text = TEXT_FIXED(512);
    summary_format(&text, &summary->stats, *status);
    Decision decision = {
        .action = ACTION_FINISH,
        .reason = REASON_EXITED,
        .bytes = summary->stats.at_peak.weight,
        .limit = summary->stats.last.budget,
        .usec = summary->stats.stall_usec,
        .detail = text.data,
    };
    workload_report(workload, &decision, NULL);
    if (unmasked)
        *status = STATUS_KILLED;
}

static void summary_free(Feature *feature)
{
    free(summary_of(feature));
}

int summary_attach(Launch *launch, bool strict)
{
    static const FeatureOps ops = {
        .stepped = summary_stepped,
        .logged = summary_logged,
        .finished = summary_finished,
        .free = summary_free,
    };

    Summary *summary = calloc(1, sizeof(Summary));
    if (!summary)
        return -ENOMEM;

    summary->tree = launch->tree;
    summary->strict = strict;
    workload_add_feature(launch->workload, &summary->feature, &ops);
    return 0;
}
