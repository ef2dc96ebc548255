/* Shrinking a server's pool when memory is short, and growing it back. */
#pragma once

#include "core/types.h"

typedef struct Resize {
    unsigned full;        /* the size before it was shrunk, or 0 while it is not */
    unsigned n_owed;      /* how many workers it is short of that */
    unsigned target;      /* the size that the last order should lead to, or 0 once it has */
    bool shrinking;       /* what that order was */
    uint64_t order_usec;  /* when it was given */
    uint64_t grew_usec;   /* when the last order to grow was */
    uint64_t calm_usec;   /* since when there is room for one more worker, or 0 */
    uint64_t worker_size; /* what a grown worker weighed when the pool was last shrunk */
    unsigned n_reverted;  /* times in a row that growing was taken back */
    bool late;            /* the last order has outlasted recycle.grace */
    bool logged_at_min;
} Resize;

void resize_step(Governor *governor);
