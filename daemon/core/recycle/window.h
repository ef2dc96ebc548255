/* recycle.window: hours of the week, in local time. */
#pragma once

#include "base/quantity.h"

#define WINDOW_RANGES_MAX 16
#define DAY_MINUTES (24 * 60)
#define WEEK_MINUTES (7 * DAY_MINUTES)
#define EVERY_DAY 0x7f

/* Times are minutes since midnight. A range that does not end after its start ends on the next day. */
typedef struct WindowRange {
    uint16_t days; /* on which it starts; bit 0 is Monday */
    uint16_t from, to;
} WindowRange;

/* With no range, it is always open. */
typedef struct Window {
    WindowRange ranges[WINDOW_RANGES_MAX];
    unsigned n_ranges;
} Window;

extern const char *const day_names[7];

/* How long it is from a minute of the week, counted from Monday 00:00, until it opens; 0 if it is open. */
unsigned window_wait_minutes(const Window *window, unsigned minute);
