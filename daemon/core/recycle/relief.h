/* Relief: asking a worker to give memory back, so that it need not be recycled. */
#pragma once

#include "core/reason.h"
#include "core/types.h"

/* After this many workers in a row have exited when they were asked, the request is taken to end them. */
#define RELIEF_EXITS_MAX 2

/* A replacement inherits this, since it runs the same program. */
typedef struct ReliefBackOff {
    unsigned n_failed;  /* requests in a row that did not help */
    uint64_t next_usec; /* it is not asked before then */
} ReliefBackOff;

typedef struct ReliefWorker {
    Reason cause; /* of the request that is under way, or REASON_NONE */
    bool failed;  /* that request did not reach it */
    bool in_vain; /* its recycle has waited for one that did not help, and waits for no other */

    /* Of the last request. */
    uint64_t asked_usec, asked_weight;
    double asked_rate;                /* Trend.fast, just before it */
    uint64_t delivered_usec;          /* or 0 while relief.command runs */
    uint64_t lowest_weight, low_usec; /* and when it last fell noticeably */
} ReliefWorker;

typedef struct Relief {
    size_t n_asked;     /* requests under way */
    unsigned n_exits;   /* in a row */
    uint64_t exit_usec; /* of the last of those */
} Relief;

/* Reports on an ACTION_RELIEF: the worker has got the request, or will not get it. */
void relief_answer(Worker *worker, bool delivered, uint64_t now_usec);

/* Forgets which workers it did not help, as when the policy has changed. */
void relief_resume(Governor *governor);

/* Whether it is of the kind that is asked, whatever it weighs now. */
bool relief_applies_to(const Governor *governor, const Worker *worker);
/* The use from which the heaviest workers are asked. */
uint64_t relief_threshold(const Governor *governor);
/* Whether it would be asked, were it due now. */
bool relief_is_open(const Governor *governor, const Worker *worker);
