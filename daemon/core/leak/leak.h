/* Tells a leak from warm-up, garbage collection and load. docs/dev/leak-detection.md gives the rules. */
#pragma once

#include "core/leak/min-history.h"
#include "core/types.h"

typedef struct LeakWorker {
    int64_t growth; /* of the leak, in bytes a minute; 0 while none is found */
    bool due;       /* it leaks, and should go at its next idle moment */
    bool suspect;   /* it grows steadily, whatever the cause */
    bool chosen;    /* it becomes due once its smaps have been scanned */
    bool logged;
    uint32_t n_periods; /* that have begun since it was first seen */
    uint64_t scan_usec; /* deadline of the awaited smaps scan, or 0 */
    MinHistory min_history;

    uint64_t peak;          /* the highest of its periods' minimum weights */
    uint64_t swing;         /* the most that the minimum weight ever fell from that peak */
    uint64_t suspect_usec;  /* it stays a suspect until then */
    Span span;              /* in which the leak was found */
    uint64_t base;          /* its weight before the leak */
    int64_t verdict_growth; /* `growth` when the leak was last confirmed */
    uint64_t lead_usec;     /* how long before reaching its own limit it is recycled */
} LeakWorker;

typedef struct Leak {
    bool scans; /* set from outside if smaps are scanned, and leak_scan_done() called */

    uint64_t period_usec; /* of MinHistory's first level; 0 while detection is off */
    unsigned fanout;      /* periods of one level in a period of the next */
    uint64_t close_usec;  /* when the present period ends */
    uint64_t growth;      /* of all leaks together, in bytes a minute */
    unsigned n_verdicts;
} Leak;

/* The first limit that a leak will reach. */
typedef struct LeakForecast {
    uint64_t usec;  /* from now; NEVER without a leak or a limit */
    uint64_t limit; /* workers.high, workers.max or the budget; 0 if there is none */
} LeakForecast;

void leak_step(Governor *governor);
LeakForecast leak_forecast(const Governor *governor, const Worker *worker);

/* The worker has become lighter, so its early recycle is called off until the forecast asks for it again. */
void leak_choose_anew(Worker *worker);

/* The smaps scan has ended or failed, so the next step may log the leak or recycle the worker. */
void leak_scan_done(Worker *worker);
