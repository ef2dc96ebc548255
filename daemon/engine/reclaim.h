/* Pages workers out to swap when the core decides to. Writes to memory.reclaim block, so threads make them.
 */
#pragma once

#include "engine/source.h"

typedef struct PageOut PageOut;

typedef struct Reclaimer {
    PageOut *page_outs; /* under way */
    bool probed, possible, logged;
} Reclaimer;

/* Tells the core which workers can be paged out. */
void reclaimer_sample(Workload *workload);
/* Starts an ACTION_RECLAIM. It is logged when it ends, with the amount that was paged out. */
void reclaimer_start(Workload *workload, const Decision *decision);
/* Cancels the page-outs of workers that have woken, or are being recycled. */
void reclaimer_review(Workload *workload);
void reclaimer_forget(Workload *workload, const Worker *worker);
