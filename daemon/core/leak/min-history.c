#include "core/leak/min-history.h"

static void level_close(MinHistory *min_history, unsigned level)
{
    uint32_t *closed = min_history->closed[level];
    memmove(closed + 1, closed, MIN_HISTORY_PERIODS * sizeof(*closed));
    closed[0] = min_history->open[level];
    min_history->n_merged[level] = 0;
    if (min_history->n_closed[level] <= MIN_HISTORY_PERIODS)
        min_history->n_closed[level]++;
}

void min_history_close(MinHistory *min_history, unsigned fanout, uint64_t bytes)
{
    level_close(min_history, 0);
    min_history->open[0] = min_history_kib(bytes);

    for (unsigned level = 1; level < MIN_HISTORY_LEVELS; level++) {
        uint32_t least = min_history->closed[level - 1][0];
        if (min_history->n_merged[level] == 0 || least < min_history->open[level])
            min_history->open[level] = least;
        if (++min_history->n_merged[level] < fanout)
            return;
        level_close(min_history, level);
    }
}

unsigned min_history_count_fresh(const MinHistory *min_history)
{
    unsigned n = 0;
    while (n < MIN_HISTORY_LEVELS && min_history->n_closed[n] > 0 && min_history->n_merged[n] == 0)
        n++;
    return n;
}

bool min_history_rise(const MinHistory *min_history, Span span, Rise *ret)
{
    if (min_history->n_closed[span.level] <= SPAN_QUARTERS * span.stride)
        return false;

    /* Going back in time, the least weight since then can only fall. */
    const uint32_t *period = min_history->closed[span.level];
    uint32_t least = *period;
    ret->to = KIB(least);
    for (size_t quarter = SPAN_QUARTERS; quarter-- > 0;) {
        uint32_t end = least;
        for (unsigned i = 0; i < span.stride; i++) {
            period++;
            least = MIN(least, *period);
        }
        ret->quarters[quarter] = KIB(end - least);
    }
    ret->from = KIB(least);
    return true;
}
