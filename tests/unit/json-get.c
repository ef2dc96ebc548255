#include "base/json-get.h"

#include "base/json.h"
#include "unit/test.h"

static JsonDocument document;

static const json_t *parse(const char *text)
{
    int r = json_parse(&document, text, strlen(text));
    CU_ASSERT_EQUAL(r < 0, !document.root);
    CU_ASSERT_EQUAL(r < 0, document.fault != NULL);
    return document.root;
}

TEST(what_is_written_is_read_back)
{
    const char *hostile = "\"\\\n\x1b\xe2\x80\xa8\xf0\x9f\x98\x80";
    _cleanup_(text_done) Text out = { 0 };
    json_object_begin(&out, NULL);
    json_add_string(&out, hostile, hostile);
    json_add_unsigned(&out, "big", INT64_MAX);
    json_add_unsigned(&out, "unlimited", UNLIMITED);
    json_add_signed(&out, "least", INT64_MIN);
    json_add_seconds(&out, "time", UINT64_C(1798177912000001));
    json_add_percent(&out, "share", 1205);
    json_add_bool(&out, "no", false);
    json_object_end(&out);

    const json_t *root = parse(out.data);
    CU_ASSERT_STRING_EQUAL(json_string_or(root, hostile, ""), hostile);
    CU_ASSERT_EQUAL(json_unsigned_or(root, "big", 0), INT64_MAX);
    CU_ASSERT_EQUAL(json_unsigned_or(root, "unlimited", 0), UNLIMITED);
    CU_ASSERT_EQUAL(json_signed_or(root, "least", 0), INT64_MIN);
    CU_ASSERT_EQUAL(json_seconds_or(root, "time", 0), UINT64_C(1798177912000001));
    unsigned share = 0;
    CU_ASSERT(json_get_percent(root, "share", &share) == 0 && share == 1205);
    CU_ASSERT(json_is_false(json_object_get(root, "no")));
}

TEST(times_of_day_keep_every_microsecond)
{
    unsigned n_wrong = 0;
    for (uint64_t usec = SECONDS(1798177912); usec < SECONDS(1798177913); usec += 7) {
        Text out = TEXT_FIXED(32);
        json_add_seconds(&out, NULL, usec);
        json_parse(&document, out.data, out.length);
        n_wrong += json_seconds_or(document.root, NULL, 0) != usec;
    }
    CU_ASSERT_EQUAL(n_wrong, 0);
}

TEST(a_number_above_int64_max_leaves_the_rest_readable)
{
    const json_t *root = parse("{\"limit\":9223372036854775808,\"pid\":7,\"time\":1798177912.000001}");
    CU_ASSERT_EQUAL(json_unsigned_or(root, "limit", 0), UINT64_C(1) << 63);
    CU_ASSERT_EQUAL(json_signed_or(root, "pid", 0), 7);
    CU_ASSERT_EQUAL(json_seconds_or(root, "time", 0), UINT64_C(1798177912000001));
}

TEST(a_fault_has_a_cause_and_a_position_and_quotes_no_input)
{
    CU_ASSERT_EQUAL(json_parse(&document, "1\0", 2), -EINVAL);
    CU_ASSERT_PTR_NULL(parse("\"\\u0000\""));

    parse("{\n \"a\" 1}");
    CU_ASSERT_STRING_EQUAL(document.fault, "':' expected");
    CU_ASSERT(document.line == 2 && document.column == 6);
}

TEST(depth_and_size_are_bounded)
{
    _cleanup_(text_done) Text text = { 0 };
    for (int depth = JSON_DEPTH_MAX; depth <= JSON_DEPTH_MAX + 1; depth++) {
        text_clear(&text);
        for (int i = 0; i < 2 * depth; i++)
            text_add(&text, i < depth ? "[" : "]");
        CU_ASSERT_EQUAL(parse(text.data) != NULL, depth == JSON_DEPTH_MAX);
    }

    CU_ASSERT_PTR_NOT_NULL(parse("\"\\\"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[\""));

    text_clear(&text);
    for (int i = 0; i < JSON_VALUES_MAX; i++)
        text_add(&text, i == 0 ? "[0" : ",0");
    text_add(&text, "]");
    CU_ASSERT_PTR_NULL(parse(text.data));
    json_document_done(&document);
}

TEST(numbers_are_exact_or_refused)
{
    static const struct {
        const char *text;
        int result;
        uint64_t value;
    } cases[] = {
        { "9007199254740993", 0, UINT64_C(9007199254740993) },
        { "18446744073709551616", -ERANGE, 7 },
        { "-1", -ERANGE, 7 },
        { "-0", 0, 0 },
        { "2.50e1", 0, 25 },
        { "1200E-2", 0, 12 },
        { "1.5", -EINVAL, 7 },
        { "1e20", -ERANGE, 7 },
        { "0e99999999999999999999", 0, 0 },
        { "\"1\"", -EINVAL, 7 },
    };
    ARRAY_FOREACH(number, cases, ELEMENTSOF(cases)) {
        uint64_t value = 7;
        CU_ASSERT_EQUAL(json_get_unsigned(parse(number->text), NULL, &value), number->result);
        CU_ASSERT_EQUAL(value, number->value);
    }

    int64_t value;
    CU_ASSERT_EQUAL(json_get_signed(parse("9223372036854775808"), NULL, &value), -ERANGE);
    CU_ASSERT_EQUAL(json_get_signed(parse("{}"), "a", &value), -ENOENT);
    CU_ASSERT_EQUAL(json_seconds_or(parse("1.23456789e-1"), NULL, 0), 123456);
}
