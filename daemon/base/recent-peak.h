/* The greatest of the sizes that were sampled in the last second or two, and of the sample before those. */
#pragma once

#include "base/quantity.h"

/* Must be zeroed before use. */
typedef struct RecentPeak {
    uint64_t bytes, bytes_before;
    uint64_t since_usec;
} RecentPeak;

static inline void recent_peak_add(RecentPeak *peak, uint64_t usec, uint64_t bytes)
{
    if (usec >= peak->since_usec + SECONDS(1))
        *peak = (RecentPeak){ .bytes_before = peak->bytes, .since_usec = usec };
    peak->bytes = MAX(peak->bytes, bytes);
}

static inline uint64_t recent_peak(const RecentPeak *peak)
{
    return MAX(peak->bytes, peak->bytes_before);
}
