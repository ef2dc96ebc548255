#include "cmd/run/summary/summary.h"

#include "cmd/run/runtimes/heap-limit.h"
#include "cmd/run/summary/diagnosis-text.h"
#include "policy/preset.h"

#define PART_DIVISOR 32

static void summary_stepped(Feature *feature, const Governor *governor)
{
    Summary *summary = CONTAINER_OF(feature, Summary, feature);
    const Tree *tree = &summary->launch->tree;
    Holdings *at_peak = &summary->stats.at_peak;
    run_stats_add_step(&summary->stats, governor);
    outsiders_sample(&summary->outsiders, tree);
    if (at_peak->weight != governor->sample.weight)
        return;

    /* Behind a wrapper, parallel jobs may all be one worker. */
    LIST_FOREACH(branch, tree->branches)
        LIST_FOREACH(process, branch->processes) {
            bool is_part = process->weight >= at_peak->weight / PART_DIVISOR;
            at_peak->n_parts += is_part;
            at_peak->has_runtime |= is_part && runtime_of(process->name) != RUNTIME_NONE;
        }
}

static void summary_logged(Feature *feature, const Event *event)
{
    run_stats_add_decision(&CONTAINER_OF(feature, Summary, feature)->stats, event->governor, event->decision);
}

/* Samples can miss a process that lived for a moment, but the kernel's counters cannot. */
static void counters_take(Summary *summary)
{
    const Tree *tree = &summary->launch->tree;
    const Workload *workload = tree->workload;
    OomCounts counts;
    summary->stats.room = MIN(workload->ceiling, workload->host_total);
    summary->stats.budget_was_hit = workload->governor.sample.budget == workload->ceiling;
    if (tree->backend->count_oom(tree, &counts) == 0) {
        summary->stats.budget_was_hit = counts.at_budget;
        run_stats_settle_kills(&summary->stats, counts.n_kills);
    }
}

/* Throttling helps where several processes shared the memory. A heap limit also helps one alone. */
static void preset_advise(Text *text, const Summary *summary, const Diagnosis *diagnosis)
{
    const Policy *policy = summary->launch->workload->policy;
    if (policy->workload.preset || policy->throttle.method != THROTTLE_NONE ||
        policy->recycle.method != RECYCLE_NONE || diagnosis->cause == CAUSE_HEAP)
        return;

    const char *own = preset_for_program(basename(summary->launch->argv[0]));
    const Holdings *at_peak = &summary->stats.at_peak;
    if (own)
        text_addf(text, " --policy %s is made for this command.", own);
    else if (at_peak->n_parts >= 2)
        text_addf(text, " %u processes shared the peak, so --policy auto may make it fit.", at_peak->n_parts);
    else if (at_peak->has_runtime)
        text_add(text, " --policy auto tells Node and the JVM the budget, which may make it fit.");
}

static void cause_report(Summary *summary, const Diagnosis *diagnosis, const char *status_changer)
{
    Text text = TEXT_FIXED(1024);
    cause_format(&text, &summary->stats, diagnosis);
    preset_advise(&text, summary, diagnosis);
    if (status_changer)
        text_addf(&text, " With %s, the status is %d.", status_changer, STATUS_KILLED);

    bool lost_work = diagnosis->failed || diagnosis->cause == CAUSE_KILL || diagnosis->cause == CAUSE_HEAP;
    Decision decision = {
        .action = ACTION_WARN,
        .reason = lost_work                           ? REASON_OUT_OF_MEMORY
                  : diagnosis->cause == CAUSE_OVERRUN ? REASON_OVER_BUDGET
                                                      : REASON_SLOWED,
        .bytes = summary->stats.at_peak.weight,
        .limit = summary->stats.last.budget,
        .amount = diagnosis->suggested,
        .detail = text.data,
    };
    workload_report(summary->launch->workload, &decision, NULL);
}

static void freezes_report(Summary *summary)
{
    Text text = TEXT_FIXED(512);
    freezes_format(&text, &summary->stats);
    Decision decision = { ACTION_WARN, REASON_FROZEN, .usec = summary->stats.longest_freeze_usec,
                          .detail = text.data };
    workload_report(summary->launch->workload, &decision, NULL);
}

/* The option that turns this success into a failure, or NULL. */
static const char *status_changer_find(const Summary *summary, const Diagnosis *diagnosis, bool strict)
{
    const Governor *governor = &summary->launch->workload->governor;
    OverBudget over_budget = governor->policy->workload.over_budget;
    if (over_budget != OVER_BUDGET_WARN && run_stats_overran(&summary->stats) && !governor_observes(governor))
        return over_budget == OVER_BUDGET_FAIL ? "--over-budget fail" : "--over-budget kill";
    return strict && diagnosis_is_hidden_kill(diagnosis) ? "--strict" : NULL;
}

int summary_finish(Summary *summary, int status, bool strict)
{
    Workload *workload = summary->launch->workload;
    counters_take(summary);

    Diagnosis diagnosis = run_diagnose(&summary->stats, status);
    const char *status_changer = status == 0 ? status_changer_find(summary, &diagnosis, strict) : NULL;

    /* --quiet is for a run in which all went well. */
    if (status != 0 || diagnosis.cause != CAUSE_NONE)
        workload->engine->output.verbosity = VERBOSITY_NORMAL;

    outsiders_report(&summary->outsiders, &summary->launch->tree);
    if (status != 0 && summary->stats.longest_freeze_usec > 0 && !launch_interrupt(summary->launch))
        freezes_report(summary);
    if (diagnosis.cause != CAUSE_NONE)
        cause_report(summary, &diagnosis, status_changer);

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
    return status_changer ? STATUS_KILLED : status;
}

void summary_attach(Summary *summary, const Launch *launch)
{
    static const FeatureOps ops = { .stepped = summary_stepped, .logged = summary_logged };
    *summary = (Summary){ .launch = launch };
    workload_add_feature(launch->workload, &summary->feature, &ops);
}
