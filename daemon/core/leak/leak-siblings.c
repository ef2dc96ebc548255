/* Compares a growing worker with its siblings, which run the same code under much the same load. */
#include "core/leak/leak-internal.h"

#define SIBLINGS_MIN 2   /* a single sibling may itself be the exception */
#define SIBLINGS_MAX 15  /* enough for a clear majority */
#define SEARCH_MAX 64    /* bounds the cost of one comparison, however large the fleet */
#define OUTGROWS_TIMES 3 /* load is never spread evenly, so a smaller ratio of gains shows nothing */

typedef struct SiblingCounts {
    unsigned n_seen;     /* with a history as long as the span */
    unsigned n_outgrown; /* that gained far less, and are lighter */
    unsigned n_above;    /* that gained far less, but are no lighter */
    unsigned n_apart;    /* whose age differs by half the span or more */
    unsigned n_in_line;  /* of those, the ones whose weight fits the same leak at their age */
} SiblingCounts;

static void growth_compare(SiblingCounts *counts, const Worker *worker, const Worker *sibling, Span span,
                           uint64_t gain)
{
    Rise rise;
    if (!min_history_rise(&sibling->leak.min_history, span, &rise))
        return;

    counts->n_seen++;
    uint64_t own = min_history_latest(&worker->leak.min_history),
             other = min_history_latest(&sibling->leak.min_history);
    if (OUTGROWS_TIMES * less_by(MAX(other, rise.to), rise.from) >= gain)
        return;
    if (own <= other)
        counts->n_above++;
    else if (own > sibling->leak.peak + gain / 2 && gain > 2 * sibling->leak.swing)
        counts->n_outgrown++;
}

/* Load adds the same memory at any age. If memory rises with age, all the workers leak. */
static void age_compare(SiblingCounts *counts, const Worker *worker, const Worker *sibling, uint64_t usec,
                        uint64_t gain)
{
    double spans = ((double)worker->born_usec - (double)sibling->born_usec) / (double)usec;
    if (spans > -0.5 && spans < 0.5)
        return;

    double heavier = (double)min_history_latest(&sibling->leak.min_history) -
                     (double)min_history_latest(&worker->leak.min_history);
    double ratio = heavier / (spans * (double)gain);
    counts->n_apart++;
    counts->n_in_line += sibling->leak.suspect && ratio > 0.5 && ratio < 2;
}

/* Units of one template, or processes of one name. */
static bool workers_are_alike(const Worker *a, const Worker *b)
{
    const char *at = a->unit && b->unit ? strchr(a->unit, '@') : NULL;
    return at ? strncmp(a->unit, b->unit, (size_t)(at - a->unit) + 1) == 0 : streq(a->name, b->name);
}

static bool is_majority(unsigned n, unsigned of)
{
    return n >= SIBLINGS_MIN && 2 * n > of;
}

SiblingEvidence siblings_compare(const Governor *governor, const Worker *worker, Span span, uint64_t gain)
{
    uint64_t usec = leak_span_usec(&governor->leak, span);
    SiblingCounts counts = { 0 };
    if (worker->is_leader)
        return SIBLINGS_NO_EVIDENCE;

    for (size_t i = 1; i < MIN(governor->n_workers, SEARCH_MAX) && counts.n_seen < SIBLINGS_MAX; i++) {
        const Worker *sibling = governor->workers[(worker->index + i) % governor->n_workers];
        if (sibling->is_leader || sibling->sample.gone || sibling->leak.min_history.n_closed[0] == 0 ||
            !workers_are_alike(worker, sibling))
            continue;
        growth_compare(&counts, worker, sibling, span, gain);
        if (!leak_span_is_warm_up(governor, worker, usec))
            age_compare(&counts, worker, sibling, usec, gain);
    }

    if (is_majority(counts.n_above, counts.n_seen))
        return SIBLINGS_AGAINST_LEAK;
    if (is_majority(counts.n_outgrown, counts.n_seen) || is_majority(counts.n_in_line, counts.n_apart))
        return SIBLINGS_FOR_LEAK;
    return SIBLINGS_NO_EVIDENCE;
}
