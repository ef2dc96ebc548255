/* Draws a run's weight over time as SVG: stacked programs, the budget, and a row for each action. */
#pragma once

#include "base/text.h"
#include "cmd/report/recording/profile.h"

/* The page's style sheet colours the classes band0 to band7. The last is for everything else. */
#define CHART_BANDS 8

typedef struct Chart {
    const Profile *profile;
    const Program *bands[CHART_BANDS - 1]; /* the heaviest programs, from the bottom up */
    size_t n_bands;
    uint64_t baseline;  /* the baseline's peak, drawn as a line; or 0 */
    uint64_t top, tick; /* of the vertical axis, in bytes */
    uint64_t span_usec; /* of the horizontal axis */
    bool shows_rest, shows_budget, shows_used;
} Chart;

Chart chart_plan(const Profile *profile, uint64_t baseline);
size_t chart_band_of(const Chart *chart, const Program *program);
void chart_draw(Text *out, const Chart *chart);
