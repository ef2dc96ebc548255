/* For core/leak/ alone: the stages that judge a worker, compare it with siblings and schedule its recycle. */
#pragma once

#include "core/governor.h"

/* leak-verdict.c: decides, at the end of a period, whether the worker leaks or has stopped leaking. */
void leak_judge(Governor *governor, Worker *worker);
/* Records that it leaks `growth` bytes a minute, and weighed `base` before. */
void leak_declare(Governor *governor, Worker *worker, Span span, uint64_t base, int64_t growth);
uint64_t rise_gain(const Rise *rise);
bool rise_is_steady(const Rise *rise);
bool gain_is_within_swing(const Worker *worker, uint64_t gain, uint64_t usec);

/* auto-high-kinds.c: returns the value for AutoHighWorker.kind, once the worker's start is known. */
uint8_t kind_find(Governor *governor, const Worker *worker);
void kinds_count(Governor *governor);
/* The worker has turned out to leak, so only those that live on may say what its kind weighs. */
void kind_forget(Governor *governor, const Worker *worker);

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
