#include "linux/systemd/start-limit.h"

void start_limit_done(StartLimit *limit)
{
    free(limit->starts);
}

void start_limit_count(StartLimit *limit, uint64_t usec)
{
    if (limit->n_starts > 0 &&
        (limit->n_starts >= limit->burst || more_by(limit->starts[0], limit->interval_usec) < usec))
        memmove(limit->starts, limit->starts + 1, --limit->n_starts * sizeof(uint64_t));

    if (ARRAY_RESERVE(limit->starts, limit->capacity, limit->n_starts + 1) < 0)
        limit->uncounted_usec = usec;
    else
        limit->starts[limit->n_starts++] = usec;
}

uint64_t start_limit_spare_usec(const StartLimit *limit)
{
    if (limit->burst == 0 || limit->interval_usec == 0)
        return 0;
    if (limit->burst == 1)
        return NEVER;

    /* With this many starts in the interval, the next one is the last. */
    size_t n_full = limit->burst - 1;
    uint64_t usec = limit->n_starts >= n_full ? limit->starts[limit->n_starts - n_full] : 0;
    usec = MAX(usec, limit->uncounted_usec);
    return usec > 0 ? more_by(usec, limit->interval_usec) : 0;
}
