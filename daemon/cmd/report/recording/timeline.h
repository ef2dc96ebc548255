/* Weight over time, in a fixed number of columns. When they run out, the heavier of each pair stays. */
#pragma once

#include "cmd/report/recording/profile.h"

/* Appends columns with the current weights until the last one covers `usec`. */
void timeline_extend(Profile *profile, uint64_t usec);

/* Stores the current weights in the columns from `from_usec` on, but for those that hold a heavier sample. */
void timeline_sample(Profile *profile, uint64_t from_usec);
