#include "core/leak/min-history.h"

static void level_close(Floors *floors, unsigned level)
{
    uint32_t *closed = floors->closed[level];
    memmove(closed + 1, closed, FLOOR_PERIODS * sizeof(*closed));
    closed[0] = floors->open[level];
    floors->n_merged[level] = 0;
    if (floors->n_closed[level] <= FLOOR_PERIODS)
        floors->n_closed[level]++;
}

void floors_close(Floors *floors, unsigned fanout, uint64_t bytes)
{
    level_close(floors, 0);
    floors->open[0] = floor_from_bytes(bytes);

    for (unsigned level = 1; level < FLOOR_LEVELS; level++) {
        uint32_t least = floors->closed[level - 1][0];
        if (floors->n_merged[level] == 0 || least < floors->open[level])
            floors->open[level] = least;
        if (++floors->n_merged[level] < fanout)
            return;
        level_close(floors, level);
    }
}

unsigned floors_count_fresh(const Floors *floors)
{
    unsigned n = 0;
    while (n < FLOOR_LEVELS && floors->n_closed[n] > 0 && floors->n_merged[n] == 0)
        n++;
    return n;
}

bool floors_rise(const Floors *floors, Span span, Rise *ret)
{
    if (floors->n_closed[span.level] <= SPAN_QUARTERS * span.stride)
        return false;

    /* Going back in time, the least weight since then can only fall. */
    const uint32_t *period = floors->closed[span.level];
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
