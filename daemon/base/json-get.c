/* Typed values out of parsed JSON. */
#include <limits.h>

#include "base/json-read.h"

const Json *json_get(const Json *parent, const char *key)
{
    if (!key || !parent)
        return parent;

    for (const Json *member = parent->first; member && member->key; member = member->next)
        if (streq(member->key, key))
            return member;
    return NULL;
}

const Json *json_first(const Json *parent, const char *key)
{
    const Json *value = json_get(parent, key);
    return value ? value->first : NULL;
}

size_t json_length(const Json *parent, const char *key)
{
    size_t n = 0;
    for (const Json *item = json_first(parent, key); item; item = item->next)
        n++;
    return n;
}

static int type_check(const Json *value, JsonType type)
{
    if (!value)
        return -ENOENT;
    return value->type == type ? 0 : -EINVAL;
}

int json_get_string(const Json *parent, const char *key, const char **ret)
{
    const Json *value = json_get(parent, key);
    int r = type_check(value, JSON_STRING);
    if (r == 0)
        *ret = value->text;
    return r;
}

int json_get_bool(const Json *parent, const char *key, bool *ret)
{
    const Json *value = json_get(parent, key);
    int r = type_check(value, JSON_TRUE) == 0 ? 0 : type_check(value, JSON_FALSE);
    if (r == 0)
        *ret = value->type == JSON_TRUE;
    return r;
}

/* The magnitude times 10^n_decimals, with no floating point. With no decimals it must be whole. */
static int magnitude_get(const Json *value, int n_decimals, uint64_t *ret)
{
    int r = type_check(value, JSON_NUMBER);
    if (r < 0)
        return r;

    const char *p = value->text + (value->text[0] == '-'), *mark = strpbrk(p, "eE");
    int64_t exponent = mark ? strtoll(mark + 1, NULL, 10) : 0;
    int64_t n_whole = (int64_t)strcspn(p, ".eE") + CLAMP(exponent, INT32_MIN, INT32_MAX) + n_decimals;

    uint64_t magnitude = 0;
    for (; *p && p != mark; p++) {
        if (*p == '.')
            continue;
        if (n_whole-- <= 0) {
            if (n_decimals == 0 && *p != '0')
                return -EINVAL;
        } else if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
                   __builtin_add_overflow(magnitude, *p - '0', &magnitude)) {
            return -ERANGE;
        }
    }
    for (; n_whole > 0 && magnitude > 0; n_whole--)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude))
            return -ERANGE;

    *ret = magnitude;
    return 0;
}

static int scaled_get(const Json *value, int n_decimals, uint64_t *ret)
{
    uint64_t magnitude = UINT64_MAX;
    if (type_check(value, JSON_NULL) < 0) {
        int r = magnitude_get(value, n_decimals, &magnitude);
        if (r < 0)
            return r;
        if (value->text[0] == '-' && magnitude > 0)
            return -ERANGE;
    }
    *ret = magnitude;
    return 0;
}

int json_get_signed(const Json *parent, const char *key, int64_t *ret)
{
    const Json *value = json_get(parent, key);
    uint64_t magnitude;
    int r = magnitude_get(value, 0, &magnitude);
    if (r < 0)
        return r;

    int64_t number;
    if (__builtin_mul_overflow(magnitude, value->text[0] == '-' ? -1 : 1, &number))
        return -ERANGE;
    *ret = number;
    return 0;
}

int json_get_unsigned(const Json *parent, const char *key, uint64_t *ret)
{
    return scaled_get(json_get(parent, key), 0, ret);
}

int json_get_seconds(const Json *parent, const char *key, uint64_t *ret_usec)
{
    return scaled_get(json_get(parent, key), 6, ret_usec);
}

int json_get_percent(const Json *parent, const char *key, unsigned *ret)
{
    uint64_t share;
    int r = scaled_get(json_get(parent, key), 2, &share);
    if (r < 0 || share > UINT_MAX)
        return r < 0 ? r : -ERANGE;
    *ret = (unsigned)share;
    return 0;
}

const char *json_string_or(const Json *parent, const char *key, const char *fallback)
{
    json_get_string(parent, key, &fallback);
    return fallback;
}

bool json_bool_or(const Json *parent, const char *key, bool fallback)
{
    json_get_bool(parent, key, &fallback);
    return fallback;
}

int64_t json_signed_or(const Json *parent, const char *key, int64_t fallback)
{
    json_get_signed(parent, key, &fallback);
    return fallback;
}

uint64_t json_unsigned_or(const Json *parent, const char *key, uint64_t fallback)
{
    json_get_unsigned(parent, key, &fallback);
    return fallback;
}

uint64_t json_seconds_or(const Json *parent, const char *key, uint64_t fallback_usec)
{
    json_get_seconds(parent, key, &fallback_usec);
    return fallback_usec;
}
