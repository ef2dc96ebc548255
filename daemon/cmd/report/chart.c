#include "cmd/report/chart.h"

#include <inttypes.h>

#include "cmd/report/html.h"
#include "cmd/report/report-words.h"

/* In the units of the view box. */
#define WIDTH 1000
#define LEFT 78
#define RIGHT 980
#define TOP 24
#define BOTTOM 364
#define LANES_TOP (BOTTOM + 30)
#define LANE_HEIGHT 20

#define TOOLTIPS_MAX 150

/* Returns the height of a curve at one column, in bytes. */
typedef uint64_t Level(const Chart *chart, size_t column, size_t band);

size_t chart_band_of(const Chart *chart, const Program *program)
{
    for (size_t i = 0; i < chart->n_bands; i++)
        if (chart->bands[i] == program)
            return i;
    return CHART_BANDS - 1;
}

/* The top of a band; band n_bands is the rest. Capped, since processes are measured at different times. */
static uint64_t level_of_band(const Chart *chart, size_t column, size_t band)
{
    uint64_t whole = chart->profile->columns[column].weight, sum = 0;
    if (band >= chart->n_bands)
        return whole;

    for (size_t i = 0; i <= band; i++)
        sum += chart->bands[i]->columns[column];
    return MIN(sum, whole);
}

static uint64_t level_of_budget(const Chart *chart, size_t column, _unused_ size_t band)
{
    uint64_t budget = chart->profile->columns[column].budget;
    return budget == UNLIMITED ? chart->profile->last.budget : budget;
}

static uint64_t level_of_used(const Chart *chart, size_t column, _unused_ size_t band)
{
    return chart->profile->columns[column].used;
}

static uint64_t weight_of_rest(const Chart *chart, size_t column)
{
    uint64_t banded = chart->n_bands > 0 ? level_of_band(chart, column, chart->n_bands - 1) : 0;
    return chart->profile->columns[column].weight - banded;
}

static void chart_pick_bands(Chart *chart)
{
    const Profile *profile = chart->profile;

    while (chart->n_bands < ELEMENTSOF(chart->bands)) {
        const Program *best = NULL;
        for (size_t i = 0; i < profile->n_programs; i++) {
            const Program *program = profile->programs[i];
            if (chart_band_of(chart, program) >= chart->n_bands && (!best || program->peak > best->peak))
                best = program;
        }
        if (!best || best->peak <= profile->peak / 200)
            return;
        chart->bands[chart->n_bands++] = best;
    }
}

Chart chart_plan(const Profile *profile, uint64_t baseline)
{
    Chart chart = { .profile = profile, .baseline = baseline, .tick = KIB(64) };

    chart.span_usec = profile->n_columns * profile->column_usec;
    chart_pick_bands(&chart);
    for (size_t i = 0; i < profile->n_columns; i++) {
        const TimeBucket *column = &profile->columns[i];
        chart.shows_rest |= weight_of_rest(&chart, i) > profile->peak / 100;
        chart.shows_used |= distance(column->used, column->weight) > profile->peak / 20;
    }

    /* A budget far above the peak is not drawn, since it would flatten the curves. */
    uint64_t highest = MAX(MAX(profile->peak, profile->peak_used), baseline);
    chart.shows_budget = profile->last.budget != UNLIMITED && profile->last.budget / 3 <= highest;
    if (chart.shows_budget)
        highest = MAX(highest, profile->last.budget);
    while (chart.tick * 7 < highest)
        chart.tick *= 2;
    chart.top = MAX(highest + highest / 25, chart.tick);
    return chart;
}

static double chart_x(const Chart *chart, uint64_t usec)
{
    return LEFT + (RIGHT - LEFT) * (double)usec / (double)chart->span_usec;
}

static double chart_column_x(const Chart *chart, size_t column)
{
    return chart_x(chart, column * chart->profile->column_usec);
}

static double chart_y(const Chart *chart, uint64_t bytes)
{
    return BOTTOM - (BOTTOM - TOP) * (double)MIN(bytes, chart->top) / (double)chart->top;
}

/* Path data from left to right. In steps, because nothing is known of the time between two samples. */
static void draw_steps(Text *out, const Chart *chart, Level *level, size_t band)
{
    uint64_t last = level(chart, 0, band);

    text_addf(out, "M%d %.1f", LEFT, chart_y(chart, last));
    for (size_t i = 1; i < chart->profile->n_columns; i++) {
        uint64_t bytes = level(chart, i, band);
        if (distance(bytes, last) > chart->top / 2000) {
            text_addf(out, "H%.1fV%.1f", chart_column_x(chart, i), chart_y(chart, bytes));
            last = bytes;
        }
    }
    text_addf(out, "H%d", RIGHT);
}

/* Each band reaches down to the axis, and the next one covers its lower part, so there are no seams. */
static void draw_bands(Text *out, const Chart *chart)
{
    for (size_t band = chart->n_bands + 1; band-- > 0;) {
        text_addf(out, "<path class=\"band%zu\" d=\"", band < chart->n_bands ? band : CHART_BANDS - 1);
        draw_steps(out, chart, level_of_band, band);
        text_addf(out, "V%dH%dZ\"/>\n", BOTTOM, LEFT);
    }
}

static void draw_line(Text *out, const Chart *chart, const char *class, Level *level)
{
    text_addf(out, "<path class=\"line %s\" d=\"", class);
    draw_steps(out, chart, level, 0);
    text_add(out, "\"/>\n");
}

static uint64_t time_tick_usec(uint64_t span_usec)
{
    static const uint64_t ticks[] = {
        MSEC(1),     MSEC(5),     MSEC(20),    MSEC(100),  MSEC(500),  SECONDS(1), SECONDS(2),
        SECONDS(5),  SECONDS(10), SECONDS(30), MINUTES(1), MINUTES(2), MINUTES(5), MINUTES(10),
        MINUTES(30), HOURS(1),    HOURS(2),    HOURS(6),   HOURS(12),  HOURS(24),
    };

    ARRAY_FOREACH(tick, ticks, ELEMENTSOF(ticks))
        if (span_usec / *tick < 10)
            return *tick;
    return (span_usec / HOURS(24) / 10 + 1) * HOURS(24);
}

static ShortText time_label(const Profile *profile, uint64_t usec, uint64_t tick_usec)
{
    if (!profile->is_history)
        return usec > 0 ? format_time(usec) : (ShortText){ "0" };

    /* Of "2026-12-29 07:56:40", the part that tells the ticks apart. */
    ShortText moment = format_moment(profile, usec);
    size_t skipped = tick_usec < MINUTES(1) ? strlen("2026-12-29 ") : strlen("2026-");
    return short_text("%.11s", moment.text + MIN(skipped, strlen(moment.text)));
}

static void draw_axes(Text *out, const Chart *chart)
{
    for (uint64_t bytes = 0; bytes <= chart->top; bytes += chart->tick) {
        double y = chart_y(chart, bytes);
        text_addf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        text_addf(out, "<text class=\"end\" x=\"%d\" y=\"%.1f\">%s</text>\n", LEFT - 8, y + 4,
                  bytes > 0 ? format_mebibytes(bytes).text : "0");
    }

    uint64_t tick_usec = time_tick_usec(chart->span_usec);
    for (uint64_t usec = 0; usec <= chart->span_usec; usec += tick_usec) {
        double x = chart_x(chart, usec);
        text_addf(out, "<path class=\"grid\" d=\"M%.1f %dv5\"/>", x, BOTTOM);
        text_addf(out, "<text class=\"middle\" x=\"%.1f\" y=\"%d\">%s</text>\n", x, BOTTOM + 19,
                  time_label(chart->profile, usec, tick_usec).text);
    }
}

static void draw_peak(Text *out, const Chart *chart)
{
    const Profile *profile = chart->profile;
    double x = chart_x(chart, profile->peak_usec), y = chart_y(chart, profile->peak);
    bool on_right = x > WIDTH / 2.0;

    text_addf(out, "<circle class=\"peak\" cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>", x, y);
    text_addf(out, "<text class=\"label%s\" x=\"%.1f\" y=\"%.1f\">peak %s</text>\n", on_right ? " end" : "",
              on_right ? x - 8 : x + 8, y - 6, format_mebibytes(profile->peak).text);
}

static void draw_lanes(Text *out, const Chart *chart)
{
    const Profile *profile = chart->profile;
    int y = LANES_TOP;

    for (Action action = 0; action < N_ACTIONS; action++) {
        if (profile->n_actions[action] == 0)
            continue;

        text_addf(out, "<text class=\"end\" x=\"%d\" y=\"%d\">%s</text>", LEFT - 8, y + 11,
                  action_code(action));
        text_addf(out, "<path class=\"grid\" d=\"M%d %dH%d\"/>", LEFT, y + 7, RIGHT);
        text_addf(out, "<path class=\"mark %s\" d=\"", action_code(action));
        for (size_t i = 0; i < profile->n_columns; i++)
            if (profile->columns[i].actions & 1U << action)
                text_addf(out, "M%.1f %dv10", chart_column_x(chart, i), y + 2);
        text_add(out, "\"/>\n");
        y += LANE_HEIGHT;
    }
}

static void draw_tooltip_text(Text *out, const Chart *chart, size_t column, uint32_t actions)
{
    const Profile *profile = chart->profile;

    text_addf(out, "%s: %s", format_moment(profile, column * profile->column_usec).text,
              format_mebibytes(profile->columns[column].weight).text);
    for (size_t band = chart->n_bands; band-- > 0;)
        if (chart->bands[band]->columns[column] > 0) {
            text_add(out, "\n");
            html_add_text(out, chart->bands[band]->name);
            text_addf(out, ": %s", format_mebibytes(chart->bands[band]->columns[column]).text);
        }
    for (Action action = 0; action < N_ACTIONS; action++)
        if (actions & 1U << action)
            text_addf(out, "\naction: %s", action_code(action));
}

/* Vertical strips whose <title> shows their heaviest column. CI viewers would block a script. */
static void draw_tooltips(Text *out, const Chart *chart, int height)
{
    const Profile *profile = chart->profile;
    size_t stride = profile->n_columns / TOOLTIPS_MAX + 1;

    for (size_t first = 0; first < profile->n_columns; first += stride) {
        size_t end = MIN(first + stride, profile->n_columns), heaviest = first;
        uint32_t actions = 0;
        for (size_t i = first; i < end; i++) {
            actions |= profile->columns[i].actions;
            if (profile->columns[i].weight > profile->columns[heaviest].weight)
                heaviest = i;
        }

        text_addf(out, "<path class=\"strip\" d=\"M%.1f %dV%dH%.1fV%dZ\"><title>",
                  chart_column_x(chart, first), TOP, height, chart_column_x(chart, end), TOP);
        draw_tooltip_text(out, chart, heaviest, actions);
        text_add(out, "</title></path>\n");
    }
}

void chart_draw(Text *out, const Chart *chart)
{
    int height = LANES_TOP;
    for (Action action = 0; action < N_ACTIONS; action++)
        height += chart->profile->n_actions[action] > 0 ? LANE_HEIGHT : 0;

    text_addf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Weight over time, by program\">\n",
              WIDTH, height);
    draw_axes(out, chart);
    draw_bands(out, chart);
    if (chart->shows_used)
        draw_line(out, chart, "used", level_of_used);
    if (chart->shows_budget)
        draw_line(out, chart, "budget", level_of_budget);
    if (chart->baseline > 0)
        text_addf(out, "<path class=\"line baseline\" d=\"M%d %.1fH%d\"/>\n", LEFT,
                  chart_y(chart, chart->baseline), RIGHT);
    draw_peak(out, chart);
    draw_lanes(out, chart);
    draw_tooltips(out, chart, height);
    text_add(out, "</svg>\n");
}
