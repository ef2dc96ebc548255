/* Parses and formats sizes (in bytes), times (in microseconds) and shares (in hundredths of a percent). */
#pragma once

#include "base/macro.h"

#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)
#define GIB(n) ((uint64_t)(n) << 30)
#define MSEC(n) ((uint64_t)(n)*1000)
#define SECONDS(n) (MSEC(n) * 1000)
#define MINUTES(n) (SECONDS(n) * 60)
#define HOURS(n) (MINUTES(n) * 60)
#define PERCENT(n) (100U * (n))

#define UNLIMITED UINT64_MAX
#define NEVER UINT64_MAX

static inline uint64_t share_of(uint64_t whole, unsigned share)
{
    if (whole == UNLIMITED)
        return UNLIMITED;
    return whole / PERCENT(100) * share + whole % PERCENT(100) * share / PERCENT(100);
}

/*
 * Each takes a whole string, and returns -EINVAL for bad spelling or -ERANGE for overflow.
 * Sizes: "2G", "2 GB", "1.5gib", "4096", "infinity". Times: "30" (seconds), "500ms", "1h 30min", "infinity".
 * Shares: "12.5%".
 */
int size_parse(const char *text, uint64_t *ret);
int time_parse(const char *text, uint64_t *ret);
int share_parse(const char *text, unsigned *ret);
int count_parse(const char *text, uint64_t *ret);
/* Whether it is a number with no unit. */
bool is_bare_number(const char *text);

typedef struct ShortText {
    char text[32];
} ShortText;

/* Like snprintf(), but returns the string by value. */
ShortText short_text(const char *format, ...) _printf_(1, 2);

/* Rounded for reading: "612 MiB", "1.5 s", "12 MiB/min", "12.5%". Use as format_size(bytes).text. */
ShortText format_size(uint64_t bytes);
ShortText format_time(uint64_t usec);
ShortText format_rate(int64_t bytes_per_minute);
ShortText format_share(unsigned share);
