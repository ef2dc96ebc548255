#include "base/quantity.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

typedef struct Suffix {
    const char *names; /* separated by spaces */
    uint64_t factor;
} Suffix;

static const Suffix size_units[] = {
    { "B byte bytes", 1 },     { "K KB Ki KiB", KIB(1) },       { "M MB Mi MiB", MIB(1) },
    { "G GB Gi GiB", GIB(1) }, { "T TB Ti TiB", GIB(1) << 10 }, { "P PB Pi PiB", GIB(1) << 20 },
};

static const Suffix time_units[] = {
    { "us usec", 1 },
    { "ms msec", MSEC(1) },
    { "s sec secs second seconds", SECONDS(1) },
    { "m min mins minute minutes", MINUTES(1) },
    { "h hr hour hours", HOURS(1) },
    { "d day days", HOURS(24) },
    { "w week weeks", HOURS(7 * 24) },
};

static const char *skip_blanks(const char *p)
{
    return p + strspn(p, " \t");
}

static bool names_have(const char *names, const char *word, size_t length)
{
    while (*names) {
        size_t n = strcspn(names, " ");
        if (n == length && strncasecmp(names, word, n) == 0)
            return true;
        names = skip_blanks(names + n);
    }
    return false;
}

static bool is_infinity(const char *text)
{
    return names_have("infinity max unlimited", text, strlen(text));
}

static int digits_take(const char **p, uint64_t *ret)
{
    if (!isdigit((unsigned char)**p))
        return -EINVAL;

    for (*ret = 0; isdigit((unsigned char)**p); (*p)++)
        if (__builtin_mul_overflow(*ret, 10, ret) || __builtin_add_overflow(*ret, **p - '0', ret))
            return -ERANGE;
    return 0;
}

/* Parses a number and its unit. With no unit it is multiplied by bare_factor, or refused if that is 0. */
static int term_take(const char **p, const Suffix *units, size_t n_units, uint64_t bare_factor, uint64_t *ret)
{
    uint64_t whole;
    int r = digits_take(p, &whole);
    if (r < 0)
        return r;

    double fraction = 0, scale = 1;
    if (**p == '.') {
        if (!isdigit((unsigned char)*++*p))
            return -EINVAL;
        for (; isdigit((unsigned char)**p); (*p)++) {
            scale /= 10;
            fraction += (**p - '0') * scale;
        }
    }

    const char *word = skip_blanks(*p);
    size_t length = strcspn(word, " \t0123456789");
    uint64_t factor = length == 0 ? bare_factor : 0;
    ARRAY_FOREACH(unit, units, n_units)
        if (names_have(unit->names, word, length))
            factor = unit->factor;
    if (factor == 0)
        return -EINVAL;

    *p = skip_blanks(word + length);
    if (__builtin_mul_overflow(whole, factor, ret) ||
        __builtin_add_overflow(*ret, (uint64_t)(fraction * (double)factor + 0.001), ret) || *ret > INT64_MAX)
        return -ERANGE;
    return 0;
}

bool is_bare_number(const char *text)
{
    text += strspn(text, " ");
    text += strspn(text, DIGITS ".");
    return text[strspn(text, " ")] == '\0';
}

int size_parse(const char *text, uint64_t *ret)
{
    uint64_t bytes = UNLIMITED;
    if (!is_infinity(text)) {
        int r = term_take(&text, size_units, ELEMENTSOF(size_units), 1, &bytes);
        if (r < 0 || *text)
            return r < 0 ? r : -EINVAL;
    }
    *ret = bytes;
    return 0;
}

int time_parse(const char *text, uint64_t *ret)
{
    if (is_infinity(text)) {
        *ret = NEVER;
        return 0;
    }

    /* "1 30" is refused: the unit may be left out only when there is a single number. */
    uint64_t bare_factor = is_bare_number(text) ? SECONDS(1) : 0, sum = 0;
    do {
        uint64_t term;
        int r = term_take(&text, time_units, ELEMENTSOF(time_units), bare_factor, &term);
        if (r < 0)
            return r;
        sum += term;
        if (sum > INT64_MAX)
            return -ERANGE;
    } while (*text);

    *ret = sum;
    return 0;
}

int share_parse(const char *text, unsigned *ret)
{
    static const Suffix percent = { "%", PERCENT(1) };
    uint64_t share;
    int r = term_take(&text, &percent, 1, 0, &share);
    if (r < 0 || *text)
        return r < 0 ? r : -EINVAL;
    if (share > PERCENT(100))
        return -ERANGE;

    *ret = (unsigned)share;
    return 0;
}

int count_parse(const char *text, uint64_t *ret)
{
    uint64_t count;
    int r = digits_take(&text, &count);
    if (r < 0 || *text)
        return r < 0 ? r : -EINVAL;

    *ret = count;
    return 0;
}

ShortText short_text(const char *format, ...)
{
    ShortText result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

/* Shows one decimal if the value is below `precise_below` and that decimal is not 0. */
static ShortText format_number(double value, double precise_below, const char *unit, const char *per)
{
    double magnitude = value < 0 ? -value : value;
    bool decimal = magnitude < precise_below && (uint64_t)(magnitude * 10 + 0.5) % 10 != 0;
    return short_text("%.*f%s%s", decimal, value, unit, per);
}

static ShortText format_bytes(double bytes, const char *per)
{
    static const char *const names[] = { " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB" };
    size_t i = 0;
    for (; (bytes >= 1023.5 || bytes <= -1023.5) && i + 1 < ELEMENTSOF(names); i++)
        bytes /= 1024;
    return format_number(bytes, i >= 3 ? 100 : 10, names[i], per);
}

ShortText format_size(uint64_t bytes)
{
    return bytes == UNLIMITED ? (ShortText){ "unlimited" } : format_bytes((double)bytes, "");
}

ShortText format_time(uint64_t usec)
{
    static const struct {
        uint64_t from_usec, factor;
        const char *name;
    } scales[] = {
        { HOURS(48), HOURS(24), " days" }, { HOURS(2), HOURS(1), " h" }, { MINUTES(2), MINUTES(1), " min" },
        { SECONDS(1), SECONDS(1), " s" },  { 0, MSEC(1), " ms" },
    };
    if (usec == NEVER)
        return (ShortText){ "never" };

    size_t i = 0;
    while (usec < scales[i].from_usec)
        i++;
    return format_number((double)usec / (double)scales[i].factor, 10, scales[i].name, "");
}

ShortText format_rate(int64_t bytes_per_minute)
{
    double rate = (double)bytes_per_minute, magnitude = rate < 0 ? -rate : rate;
    if (magnitude >= (double)MIB(60))
        return format_bytes(rate / 60, "/s");
    if (magnitude >= (double)KIB(100))
        return format_bytes(rate, "/min");
    return format_bytes(rate * 60, "/h");
}

ShortText format_share(unsigned share)
{
    return format_number(share / 100.0, 100, "%", "");
}
