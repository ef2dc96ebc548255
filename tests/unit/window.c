/* recycle.window, from its text to the moment at which it opens. */
#include <time.h>

#include "engine/window-clock.h"
#include "policy/keys/policy-keys.h"
#include "unit/test.h"

/* Central European Time, as a rule that needs no tzdata. In 2026 it changes on 29 March and 25 October. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static int window_parse(const char *text, Window *ret)
{
    _cleanup_free_ char *copy = strdup(text);
    *ret = (Window){ 0 };
    return key_window.parse(NULL, copy, ret, &TEXT_FIXED(256));
}

static bool reads_as(const char *text, const char *wanted)
{
    Window window;
    Text written = TEXT_FIXED(256);
    if (window_parse(text, &window) < 0)
        return !wanted;
    key_window.write(NULL, &window, &written);
    return wanted && streq(written.data, wanted);
}

static uint64_t wait_minutes(const char *text, const char *utc)
{
    Window window;
    Sample sample = { 0 };
    struct tm time = { 0 };
    CU_ASSERT_EQUAL(window_parse(text, &window), 0);
    strptime(utc, "%F %R", &time);

    setenv("TZ", ZONE, 1);
    window_clock_sample(&(WindowClock){ 0 }, &window, SECONDS(timegm(&time)), &sample);
    unsetenv("TZ");
    return sample.window_wait_usec / MINUTES(1);
}

TEST(a_window_is_read_as_people_type_it)
{
    CU_ASSERT(reads_as("2:00 \u2013 5:30", "02:00-05:30"));
    CU_ASSERT(
        reads_as("\"fri..Monday 22:00-06:00,12:00-13:00\"", "Mon Fri Sat Sun 22:00-06:00, 12:00-13:00"));
    CU_ASSERT(reads_as("01:00-02:00 Sat,Sun 00:00-24:00", "01:00-02:00, Sat Sun 00:00-24:00"));
    CU_ASSERT(reads_as("", "always"));

    const char *const refused[] = {
        "2-5",         "02:00",           "02:00-02:00",   "02:60-04:00",     "24:00-01:00",
        "01:00-24:01", "02:00-05:00 Sat", "2:00am-5:00am", "02:00-05:00 UTC", "Mon- 01:00-02:00"
    };
    ARRAY_FOREACH(text, refused, ELEMENTSOF(refused))
        CU_ASSERT(reads_as(*text, NULL));
}

TEST(a_window_spans_midnight_and_the_end_of_the_week)
{
    /* 4 January 2026 is a Sunday, and local time is an hour ahead. */
    CU_ASSERT_EQUAL(wait_minutes("Sun 22:00-06:00", "2026-01-04 20:59"), 1);
    CU_ASSERT_EQUAL(wait_minutes("Sun 22:00-06:00", "2026-01-05 04:59"), 0);
    CU_ASSERT_EQUAL(wait_minutes("Sun 22:00-06:00", "2026-01-05 05:00"), WEEK_MINUTES - 8 * 60);
    CU_ASSERT_EQUAL(wait_minutes("22:00-06:00, 12:10-13:00", "2026-01-05 05:00"), 370);
    CU_ASSERT_EQUAL(wait_minutes("always", "2026-01-05 05:00"), 0);
}

TEST(a_window_follows_daylight_saving_time)
{
    CU_ASSERT_EQUAL(wait_minutes("04:00-05:00", "2026-03-28 23:00"), 3 * 60);
    CU_ASSERT_EQUAL(wait_minutes("02:30-05:00", "2026-03-28 23:00"), 2 * 60);
    CU_ASSERT_EQUAL(wait_minutes("02:00-03:00", "2026-03-28 23:00"), 25 * 60);
    CU_ASSERT_EQUAL(wait_minutes("04:00-05:00", "2026-10-24 22:00"), 5 * 60);
    CU_ASSERT_EQUAL(wait_minutes("02:00-02:30", "2026-10-25 00:30"), 30);
}
