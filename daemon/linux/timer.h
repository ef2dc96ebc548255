/* One-shot timers on the monotonic clock. Arming one allocates nothing. */
#pragma once

#include <systemd/sd-event.h>

#include "base/quantity.h"

/* Creates a disarmed timer with an accuracy of 1 ms. sd-event's default is 250 ms. */
static inline int timer_new(sd_event *event, sd_event_time_handler_t handler, void *userdata,
                            sd_event_source **ret)
{
    return sd_event_add_time(event, ret, CLOCK_MONOTONIC, NEVER, MSEC(1), handler, userdata);
}

static inline void timer_arm(sd_event_source *timer, uint64_t usec)
{
    sd_event_source_set_time(timer, usec);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}
