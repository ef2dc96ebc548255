#include "core/trend.h"

#define FAST_SECONDS 0.5
#define SLOW_SECONDS 60.0

void trend_add(Trend *trend, uint64_t usec, uint64_t bytes, uint64_t noise)
{
    if (trend->usec == 0) {
        *trend = (Trend){ .usec = usec, .bytes = bytes, .peak = bytes, .mark = bytes, .grew_usec = usec };
        return;
    }
    if (usec <= trend->usec)
        return;

    double seconds = (double)(usec - trend->usec) / 1e6;
    double rate = ((double)bytes - (double)trend->bytes) / seconds;
    trend->fast += (rate - trend->fast) * seconds / (seconds + FAST_SECONDS);

    /* The average starts at zero. Dividing by slow_mass removes that bias while there are few samples. */
    double share = seconds / (seconds + SLOW_SECONDS);
    trend->slow_mass += (1 - trend->slow_mass) * share;
    trend->slow += (rate - trend->slow) * share / trend->slow_mass;

    if (bytes > trend->mark + noise) {
        trend->grew_usec = usec;
        trend->mark = bytes;
    }
    trend->mark = MIN(trend->mark, bytes);
    trend->peak = MAX(trend->peak, bytes);
    trend->usec = usec;
    trend->bytes = bytes;
}

uint64_t trend_gain(const Trend *trend, uint64_t usec)
{
    return trend->fast > 0 ? (uint64_t)MIN(trend->fast * (double)usec / 1e6, 1e18) : 0;
}

int64_t trend_growth(const Trend *trend)
{
    bool bursting = trend->fast > (double)MIB(1) && trend->fast > 4 * trend->slow;
    return (int64_t)CLAMP(60 * (bursting ? trend->fast : trend->slow), -1e18, 1e18);
}
