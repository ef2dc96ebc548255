/* Siblings run the same code under much the same load, and so show what is normal. */
#include "core/leak/leak-internal.h"

#define WITNESSES_LEAST 2
#define WITNESSES_MOST 15

/* Bounds the cost of one question, however large the fleet. */
#define SEARCH_MOST 64

/* Load is never spread quite evenly. */
#define OUTGROWS_TIMES 3

/* Counts of siblings. */
typedef struct Tally {
    unsigned n_seen;     /* with a history as long as the span */
    unsigned n_outgrown; /* that gained far less, and are lighter */
    unsigned n_above;    /* that gained far less, but are no lighter */
    unsigned n_apart;    /* of another age */
    unsigned n_in_line;  /* whose weight differs by about what the worker gains in that time */
} Tally;

static void tally_growth(Tally *tally, const Worker *worker, const Worker *sibling, Span span, uint64_t gain)
{
    Rise rise;
    if (!floors_rise(&sibling->leak.floors, span, &rise))
        return;

    tally->n_seen++;
    uint64_t own = floors_latest(&worker->leak.floors), other = floors_latest(&sibling->leak.floors);
    if (OUTGROWS_TIMES * less_by(MAX(other, rise.to), rise.from) >= gain)
        return;
    if (own <= other)
        tally->n_above++;
    else if (own > sibling->leak.peak + gain / 2 && gain > 2 * sibling->leak.swing)
        tally->n_outgrown++;
}

/* Load lifts old and young alike. When they all leak, the older are the heavier. */
static void tally_age(Tally *tally, const Worker *worker, const Worker *sibling, uint64_t usec, uint64_t gain)
{
    double spans = ((double)worker->born_usec - (double)sibling->born_usec) / (double)usec;
    if (spans > -0.5 && spans < 0.5)
        return;

    double heavier =
        (double)floors_latest(&sibling->leak.floors) - (double)floors_latest(&worker->leak.floors);
    double ratio = heavier / (spans * (double)gain);
    tally->n_apart++;
    tally->n_in_line += sibling->leak.suspect && ratio > 0.5 && ratio < 2;
}

/* Units of one template, or processes of one name. */
static bool workers_are_alike(const Worker *a, const Worker *b)
{
    const char *at = a->unit && b->unit ? strchr(a->unit, '@') : NULL;
    return at ? strncmp(a->unit, b->unit, (size_t)(at - a->unit) + 1) == 0 : streq(a->name, b->name);
}

static bool is_most(unsigned n, unsigned of)
{
    return n >= WITNESSES_LEAST && 2 * n > of;
}

Testimony siblings_testify(const Governor *governor, const Worker *worker, Span span, uint64_t gain)
{
    uint64_t usec = leak_span_usec(&governor->leak, span);
    Tally tally = { 0 };
    if (worker->is_leader)
        return TESTIMONY_NONE;

    for (size_t i = 1; i < MIN(governor->n_workers, SEARCH_MOST) && tally.n_seen < WITNESSES_MOST; i++) {
        const Worker *sibling = governor->workers[(worker->index + i) % governor->n_workers];
        if (sibling->is_leader || sibling->sample.gone || sibling->leak.floors.n_closed[0] == 0 ||
            !workers_are_alike(worker, sibling))
            continue;
        tally_growth(&tally, worker, sibling, span, gain);
        if (!leak_span_is_youth(governor, worker, usec))
            tally_age(&tally, worker, sibling, usec, gain);
    }

    if (is_most(tally.n_above, tally.n_seen))
        return TESTIMONY_CLEARS;
    if (is_most(tally.n_outgrown, tally.n_seen) || is_most(tally.n_in_line, tally.n_apart))
        return TESTIMONY_ACCUSES;
    return TESTIMONY_NONE;
}
