/* For core/leak/ alone: the stages that judge a worker, compare it with siblings and schedule its recycle. */
#pragma once

#include "core/governor.h"

/* leak-verdict.c: decides, at the end of a period, whether the worker leaks or has stopped leaking. */
void leak_judge(Governor *governor, Worker *worker);

/* leak-siblings.c */
typedef enum SiblingEvidence {
    SIBLINGS_NO_EVIDENCE,
    SIBLINGS_AGAINST_LEAK, /* the worker is only catching up with its siblings */
    SIBLINGS_FOR_LEAK,
} SiblingEvidence;

SiblingEvidence siblings_compare(const Governor *governor, const Worker *worker, Span span, uint64_t gain);

/* leak-schedule.c */

/* The weight at which this worker is recycled whatever the others do, or UNLIMITED. */
uint64_t leak_own_limit(const Governor *governor, const Worker *worker);
/* Chooses how early a newly found leak is recycled, so that workers that leak alike do not all go at once. */
void leak_stagger(Governor *governor, Worker *worker);
/* Chooses the workers that should go in the coming period. */
void leak_schedule(Governor *governor);

/* leak.c */
uint64_t leak_span_usec(const Leak *leak, Span span);
void leak_await_scan(Governor *governor, Worker *worker);

/* Whether a span of `usec` begins in the worker's first leak.window, when heaps and caches fill steadily. */
static inline bool leak_span_is_warm_up(const Governor *governor, const Worker *worker, uint64_t usec)
{
    return less_by(governor->sample.now_usec, worker->born_usec) <
           more_by(usec, governor->policy->leak.window_usec);
}
