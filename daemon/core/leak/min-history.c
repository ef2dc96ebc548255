#include "core/leak/min-history.h"

void periods_push(uint32_t *closed, uint8_t *n_closed, uint32_t kib)
{
    memmove(closed + 1, closed, MIN_HISTORY_PERIODS * sizeof(*closed));
    closed[0] = kib;
    if (*n_closed <= MIN_HISTORY_PERIODS)
        ++*n_closed;
}

static void level_close(MinHistory *history, unsigned level)
{
    periods_push(history->closed[level], &history->n_closed[level], history->open[level]);
    history->n_merged[level] = 0;
}

void min_history_close(MinHistory *history, unsigned fanout, uint64_t bytes)
{
    level_close(history, 0);
    history->open[0] = min_history_kib(bytes);

    for (unsigned level = 1; level < MIN_HISTORY_LEVELS; level++) {
        uint32_t min = history->closed[level - 1][0];
        if (history->n_merged[level] == 0 || min < history->open[level])
            history->open[level] = min;
        if (++history->n_merged[level] < fanout)
            return;
        level_close(history, level);
    }
}

unsigned min_history_count_closed(const MinHistory *history)
{
    unsigned n = 0;
    while (n < MIN_HISTORY_LEVELS && history->n_closed[n] > 0 && history->n_merged[n] == 0)
        n++;
    return n;
}

Rise periods_rise(const uint32_t *closed, size_t stride)
{
    /* Walk back in time with a running minimum, so that only memory that was never freed again counts. */
    uint32_t min = *closed;
    Rise rise = { .to = KIB(min) };
    for (size_t quarter = SPAN_QUARTERS; quarter-- > 0;) {
        uint32_t end = min;
        for (size_t i = 0; i < stride; i++) {
            closed++;
            min = MIN(min, *closed);
        }
        rise.quarters[quarter] = KIB(end - min);
    }
    rise.from = KIB(min);
    return rise;
}

bool min_history_rise(const MinHistory *history, Span span, Rise *ret)
{
    if (history->n_closed[span.level] <= SPAN_QUARTERS * span.stride)
        return false;

    *ret = periods_rise(history->closed[span.level], span.stride);
    return true;
}
