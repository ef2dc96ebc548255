#include "core/leak/min-history.h"

static void level_close(MinHistory *history, unsigned level)
{
    uint32_t *closed = history->closed[level];
    memmove(closed + 1, closed, MIN_HISTORY_PERIODS * sizeof(*closed));
    closed[0] = history->open[level];
    history->n_merged[level] = 0;
    if (history->n_closed[level] <= MIN_HISTORY_PERIODS)
        history->n_closed[level]++;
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

bool min_history_rise(const MinHistory *history, Span span, Rise *ret)
{
    if (history->n_closed[span.level] <= SPAN_QUARTERS * span.stride)
        return false;

    /* Walk back in time with a running minimum, so that only memory that was never freed again counts. */
    const uint32_t *period = history->closed[span.level];
    uint32_t min = *period;
    ret->to = KIB(min);
    for (size_t quarter = SPAN_QUARTERS; quarter-- > 0;) {
        uint32_t end = min;
        for (unsigned i = 0; i < span.stride; i++) {
            period++;
            min = MIN(min, *period);
        }
        ret->quarters[quarter] = KIB(end - min);
    }
    ret->from = KIB(min);
    return true;
}
