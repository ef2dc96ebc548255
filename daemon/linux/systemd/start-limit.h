/*
 * Counts a unit's starts against StartLimitBurst= and StartLimitIntervalSec=. systemd does not show its own
 * count, nor when its interval began, so this counts the starts in the whole last interval, which is never
 * fewer.
 */
#pragma once

#include "base/quantity.h"

typedef struct StartLimit {
    uint32_t burst;         /* 0 turns the limit off */
    uint64_t interval_usec; /* 0 turns it off too; it may be NEVER */
    uint64_t *starts;       /* their times, oldest first */
    size_t n_starts, capacity;
    uint64_t uncounted_usec; /* any number of other starts may have come before this time; or 0 */
} StartLimit;

/* systemd's defaults, which stand in until it has told the unit's own. */
#define START_LIMIT_DEFAULT ((StartLimit){ .burst = 5, .interval_usec = SECONDS(10) })

void start_limit_done(StartLimit *limit);
void start_limit_count(StartLimit *limit, uint64_t usec);
/* From when the unit can be started and still have a start left. May be in the past, or NEVER. */
uint64_t start_limit_spare_usec(const StartLimit *limit);
