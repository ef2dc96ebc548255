#include "cmd/run/summary/summary.h"

#include "cmd/run/summary/diagnosis-text.h"

static void summary_stepped(Feature *feature, const Governor *governor)
{
    run_stats_add_step(&CONTAINER_OF(feature, Summary, feature)->stats, governor);
}

static void summary_logged(Feature *feature, const Event *event)
{
    run_stats_add_decision(&CONTAINER_OF(feature, Summary, feature)->stats, event->governor, event->decision);
}

/* Samples can miss a process that lived for a moment, but the kernel's counters cannot. */
static void counters_take(Summary *summary)
{
    const Workload *workload = summary->tree->workload;
    OomCounts counts;
    summary->stats.room = MIN(workload->ceiling, workload->host_total);
    summary->stats.budget_was_hit = workload->governor.sample.budget == workload->ceiling;
    if (summary->tree->backend->count_oom(summary->tree, &counts) == 0) {
        summary->stats.budget_was_hit = counts.at_budget;
        run_stats_settle_kills(&summary->stats, counts.n_kills);
    }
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
    workload_report(summary->tree->workload, &decision, NULL);
}

int summary_finish(Summary *summary, int status, bool strict)
{
    Workload *workload = summary->tree->workload;
    counters_take(summary);

    Diagnosis diagnosis = run_diagnose(&summary->stats, status);
    bool unmasked = strict && diagnosis_is_hidden_kill(&diagnosis);
    if (diagnosis.cause != CAUSE_NONE)
        cause_report(summary, &diagnosis, unmasked);

    /* --quiet is for a run in which all went well. */
    if (status != 0 || diagnosis.cause != CAUSE_NONE)
        workload->engine->output.verbosity = VERBOSITY_NORMAL;

    Text text = TEXT_FIXED(512);
    summary_format(&text, &summary->stats, status);
    Decision decision = {
        .action = ACTION_FINISH,
        .reason = REASON_EXITED,
        .bytes = summary->stats.at_peak.weight,
        .limit = summary->stats.last.budget,
        .usec = summary->stats.stall_usec,
        .detail = text.data,
    };
    workload_report(workload, &decision, NULL);
    return unmasked ? STATUS_KILLED : status;
}

void summary_attach(Summary *summary, const Tree *tree)
{
    static const FeatureOps ops = { .stepped = summary_stepped, .logged = summary_logged };
    *summary = (Summary){ .tree = tree };
    workload_add_feature(tree->workload, &summary->feature, &ops);
}
