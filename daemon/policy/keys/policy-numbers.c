/* Parses and writes policy values that are sizes, times, counts and shares. Writing never rounds. */
#include <inttypes.h>

#include "base/json.h"
#include "policy/keys/policy-keys.h"

typedef struct Measure {
    int (*parse)(const char *text, uint64_t *ret);
    const char *expected;
    const Word *units; /* the largest first, down to 1 */
} Measure;

static const Measure sizes = {
    size_parse,
    "a size, such as 500M or 1.5G",
    (const Word[]){ { "T", GIB(1024) }, { "G", GIB(1) }, { "M", MIB(1) }, { "K", KIB(1) }, { "", 1 } },
};
static const Measure times = {
    time_parse,
    "a time, such as 500ms, 30s or 10min",
    (const Word[]){ { "d", HOURS(24) },
                    { "h", HOURS(1) },
                    { "min", MINUTES(1) },
                    { "s", SECONDS(1) },
                    { "ms", MSEC(1) },
                    { "us", 1 } },
};
static const Measure counts = { count_parse, "a whole number", (const Word[]){ { "", 1 } } };

static void exact_write(const Measure *measure, uint64_t value, Text *out)
{
    const Word *unit = measure->units;
    while (value % unit->value != 0)
        unit++;
    text_addf(out, "%" PRIu64 "%s", value / unit->value, value > 0 ? unit->name : "");
}

static void number_write(const PolicyKey *key, const Measure *measure, uint64_t value, Text *out)
{
    const Word *word = word_by_value(key->words, value);
    if (word)
        text_add(out, word->name);
    else
        exact_write(measure, value, out);
}

static int number_parse(const PolicyKey *key, const Measure *measure, const char *text, uint64_t *ret,
                        Text *cause)
{
    const Word *word = word_by_name(key->words, text);
    if (word) {
        *ret = word->value;
        return 0;
    }

    uint64_t max = key->max > 0 ? key->max : INT64_MAX;
    int r = measure->parse(text, ret);
    if (r == 0 && ((*ret >= key->min && *ret <= max) || word_by_value(key->words, *ret)))
        return 0;

    if (r == -EINVAL) {
        text_addf(cause, "'%.60s' is not %s", text, measure->expected);
    } else if (r == 0 && *ret < key->min) {
        text_addf(cause, "'%.60s' is too small: the least is ", text);
        exact_write(measure, key->min, cause);
        if (measure == &sizes && *ret > 0 && is_bare_number(text))
            text_add(cause, ", and a number with no unit counts bytes");
    } else {
        text_addf(cause, "'%.60s' is too large", text);
        if (key->max > 0) {
            text_add(cause, ": the most is ");
            exact_write(measure, key->max, cause);
        }
    }
    return -EINVAL;
}

static int size_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    return number_parse(key, &sizes, scalar_strip(value), field, cause);
}

static void size_write(const PolicyKey *key, const void *field, Text *out)
{
    number_write(key, &sizes, *(const uint64_t *)field, out);
}

static void size_json(const PolicyKey *key, const void *field, Text *out)
{
    if (*(const uint64_t *)field == SIZE_AUTO)
        json_add_string(out, key->name, "auto");
    else
        json_add_unsigned(out, key->name, *(const uint64_t *)field);
}

static int time_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    return number_parse(key, &times, scalar_strip(value), field, cause);
}

static void time_write(const PolicyKey *key, const void *field, Text *out)
{
    number_write(key, &times, *(const uint64_t *)field, out);
}

static void time_json(const PolicyKey *key, const void *field, Text *out)
{
    json_add_seconds(out, key->name, *(const uint64_t *)field);
}

static int count_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    uint64_t count = 0;
    int r = number_parse(key, &counts, scalar_strip(value), &count, cause);
    *(unsigned *)field = (unsigned)count;
    return r;
}

static void count_write(const PolicyKey *key, const void *field, Text *out)
{
    number_write(key, &counts, *(const unsigned *)field, out);
}

static void count_json(const PolicyKey *key, const void *field, Text *out)
{
    json_add_unsigned(out, key->name, *(const unsigned *)field);
}

static int integer_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    const char *text = scalar_strip(value);
    uint64_t magnitude;
    if (count_parse(text + (*text == '-' || *text == '+'), &magnitude) < 0 || magnitude > key->max) {
        text_addf(cause, "'%.60s' is not a whole number from -%" PRIu64 " to %" PRIu64, text, key->max,
                  key->max);
        return -EINVAL;
    }
    *(int *)field = *text == '-' ? -(int)magnitude : (int)magnitude;
    return 0;
}

static void integer_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    text_addf(out, "%d", *(const int *)field);
}

static void integer_json(const PolicyKey *key, const void *field, Text *out)
{
    json_add_signed(out, key->name, *(const int *)field);
}

static int percent_parse(const char *text, unsigned *ret, Text *cause)
{
    if (share_parse(text, ret) == 0 && *ret > 0)
        return 0;
    text_addf(cause, "'%.60s' is not a share from 0.01%% to 100%%", text);
    return -EINVAL;
}

static void percent_write(unsigned share, Text *out)
{
    text_addf(out, "%g%%", share / 100.0);
}

static int share_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    const char *text = scalar_strip(value);
    const Word *word = word_by_name(key->words, text);
    if (!word)
        return percent_parse(text, field, cause);
    *(unsigned *)field = (unsigned)word->value;
    return 0;
}

static void share_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    percent_write(*(const unsigned *)field, out);
}

static void share_json(const PolicyKey *key, const void *field, Text *out)
{
    json_object_begin(out, key->name);
    json_add_percent(out, "percent", *(const unsigned *)field);
    json_object_end(out);
}

static const Measure *amount_measure(const PolicyKey *key)
{
    return key->type == &key_size_or_share ? &sizes : &counts;
}

static int amount_read(const PolicyKey *key, char *value, void *field, Text *cause)
{
    Amount *amount = field;
    const char *text = scalar_strip(value);
    if (!strchr(text, '%') || word_by_name(key->words, text))
        return number_parse(key, amount_measure(key), text, &amount->value, cause);

    unsigned share = 0;
    int r = percent_parse(text, &share, cause);
    *amount = (Amount){ .value = share, .is_share = true };
    return r;
}

static void amount_write(const PolicyKey *key, const void *field, Text *out)
{
    const Amount *amount = field;
    if (amount->is_share)
        percent_write((unsigned)amount->value, out);
    else
        number_write(key, amount_measure(key), amount->value, out);
}

static void amount_json(const PolicyKey *key, const void *field, Text *out)
{
    const Amount *amount = field;
    if (amount->is_share)
        share_json(key, &(unsigned){ (unsigned)amount->value }, out);
    else
        json_add_unsigned(out, key->name, amount->value);
}

const KeyType key_size = { size_read, size_write, size_json, NULL, sizeof(uint64_t) };
const KeyType key_time = { time_read, time_write, time_json, NULL, sizeof(uint64_t) };
const KeyType key_count = { count_read, count_write, count_json, NULL, sizeof(unsigned) };
const KeyType key_integer = { integer_read, integer_write, integer_json, NULL, sizeof(int) };
const KeyType key_share = { share_read, share_write, share_json, NULL, sizeof(unsigned) };
const KeyType key_size_or_share = { amount_read, amount_write, amount_json, NULL, sizeof(Amount) };
const KeyType key_count_or_share = { amount_read, amount_write, amount_json, NULL, sizeof(Amount) };
