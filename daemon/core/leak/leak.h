/* Telling a leak from warm-up, garbage collection and load. docs/leaks.md gives the rules. */
#pragma once

#include "core/leak/min-history.h"
#include "core/types.h"

typedef struct LeakWorker {
    int64_t growth; /* of the leak, in bytes a minute; 0 without a verdict */
    bool due;       /* it leaks, and should go at its next idle moment */
    bool suspect;   /* it grows steadily, whatever the cause */
    bool chosen;    /* it will be due, once it has been looked at */
    bool logged;
    uint32_t n_periods; /* that have begun since it was first seen */
    uint64_t scan_usec; /* until when a look at its mappings is awaited, or 0 */
    MinHistory min_history;

    uint64_t peak;          /* its highest floor */
    uint64_t swing;         /* the most that its floor ever fell */
    uint64_t suspect_usec;  /* until when */
    Span span;              /* that the verdict rests on */
    uint64_t base;          /* its weight before the leak */
    int64_t verdict_growth; /* when the evidence last sufficed */
    uint64_t lead_usec;     /* how long before its own limit it is to go */
} LeakWorker;

typedef struct Leak {
    bool scans; /* set from outside, by whoever serves scan_usec and calls leak_scan_done() */

    uint64_t period_usec; /* of the first level of floors; 0 while detection is off */
    unsigned fanout;
    uint64_t close_usec; /* when the present period ends */
    uint64_t growth;     /* of all leaks together, in bytes a minute */
    unsigned n_verdicts;
} Leak;

/* The first limit that a leak will reach. */
typedef struct LeakForecast {
    uint64_t usec;  /* from now; NEVER without a verdict or a limit */
    uint64_t limit; /* workers.high, workers.max or the budget; 0 if there is none */
} LeakForecast;

void leak_step(Governor *governor);
LeakForecast leak_forecast(const Governor *governor, const Worker *worker);

/* The look is done or has failed, so the next step may go on with what waited for it. */
void leak_scan_done(Worker *worker);
