/*
 * Pages freed with MADV_FREE stay in a process's size until the kernel needs them. In /proc only smaps tells
 * them apart, and reading it pauses a large process. So it is read when a size passes a limit, before the
 * core learns of that.
 */
#pragma once

#include "sources/tree/backend.h"

/* Follows one size against one limit. */
typedef struct LazyCheck {
    bool is_above;          /* and the core may know */
    uint64_t deadline_usec; /* of the awaited reads, or 0 */
    uint64_t lazy;          /* what was known of when they began */
    uint64_t quiet_usec;    /* none was found, so a size that wavers is not checked again before this */
} LazyCheck;

/* The greatest weight that gives no cause to recycle the worker. */
uint64_t branch_limit(const Branch *branch);
/* What its processes are known to have freed. */
uint64_t branch_lazy(const Branch *branch);

/* These keep a sample from /proc at the limit that it has just passed, until the reads are done. */
void branch_check_lazy(Branch *branch, WorkerSample *sample);
void tree_check_lazy(Tree *tree, Sample *sample);

/* Looks whether the steady growth of a worker is only of such pages. */
void branch_check_lazy_growth(Branch *branch);
