/* Shrinks a pre-fork server's pool when memory is short, and grows it back, by asking its leader. */
#pragma once

#include "core/types.h"

typedef struct Resize {
    unsigned full;         /* the pool's original size; 0 while it is not shrunk */
    unsigned n_owed;       /* how many workers are missing from `full` */
    unsigned target;       /* the size that was last requested, or 0 once it is reached */
    bool shrinking;        /* the last request was to shrink */
    uint64_t request_usec; /* when the last request was made */
    uint64_t grew_usec;    /* when the last request to grow was made */
    uint64_t calm_usec;    /* since when there is room for one more worker, or 0 */
    uint64_t worker_size;  /* the mean resident size when the pool was last shrunk */
    unsigned n_reverted;   /* times in a row that the pool had to shrink soon after growing */
    bool late;             /* the last request has outlasted recycle.grace */
    bool logged_at_min;
} Resize;

void resize_step(Governor *governor);
/* The size that the pool is to have again, or 0 if it is not shrunk. */
unsigned resize_full_size(const Governor *governor);
/* How many workers it will lack once pending requests and recycles are done. */
unsigned resize_missing(const Governor *governor);
