/* Turns the local time into what the core needs to know of recycle.window: how long until it opens. */
#pragma once

#include "core/governor.h"

/* The last answer, which holds for one minute of the wall clock. Zero it when the window changes. */
typedef struct WindowClock {
    uint64_t minute;
    uint64_t opens_usec; /* since the epoch */
} WindowClock;

void window_clock_sample(WindowClock *clock, const Window *window, uint64_t wall_usec, Sample *sample);
