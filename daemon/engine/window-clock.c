#include "engine/window-clock.h"

#include <time.h>

/* Every time zone changes its offset at a full quarter of an hour. */
#define OFFSET_STEP_MINUTES 15

static unsigned local_minute_of_week(uint64_t minute)
{
    struct tm local = { 0 };
    localtime_r(&(time_t){ (time_t)(minute * 60) }, &local);
    return (unsigned)((local.tm_wday + 6) % 7 * DAY_MINUTES + local.tm_hour * 60 + local.tm_min);
}

/* Goes by steps, since the clock may be put forward or back on the way, even over the whole window. */
static uint64_t opening_find(const Window *window, uint64_t minute)
{
    for (uint64_t end = minute + UINT64_C(3) * WEEK_MINUTES; minute < end;) {
        unsigned wait = window_wait_minutes(window, local_minute_of_week(minute));
        if (wait == 0)
            break;
        minute += MIN(wait, OFFSET_STEP_MINUTES - minute % OFFSET_STEP_MINUTES);
    }
    return minute;
}

void window_clock_sample(WindowClock *clock, const Window *window, uint64_t wall_usec, Sample *sample)
{
    uint64_t minute = wall_usec / MINUTES(1);
    if (window->n_ranges > 0 && minute != clock->minute) {
        tzset();
        uint64_t opening = opening_find(window, minute);
        unsigned local = local_minute_of_week(opening);
        *clock = (WindowClock){ minute, MINUTES(opening) };
        sample->window_opens =
            short_text("%.3s %02u:%02u", day_names[local / DAY_MINUTES], local / 60 % 24, local % 60);
    }
    sample->window_wait_usec = less_by(clock->opens_usec, wall_usec);
}
