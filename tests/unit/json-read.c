#include "base/json-read.h"

#include "base/json.h"
#include "unit/test.h"

static JsonDocument document;

static const Json *parse(const char *text)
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
    json_add_unsigned(&out, "big", UINT64_MAX - 1);
    json_add_unsigned(&out, "unlimited", UNLIMITED);
    json_add_signed(&out, "least", INT64_MIN);
    json_add_seconds(&out, "time", UINT64_C(1798177912000001));
    json_add_percent(&out, "share", 1205);
    json_add_bool(&out, "no", false);
    json_object_end(&out);

    const Json *root = parse(out.data);
    CU_ASSERT_STRING_EQUAL(json_string_or(root, hostile, ""), hostile);
    CU_ASSERT_EQUAL(json_unsigned_or(root, "big", 0), UINT64_MAX - 1);
    CU_ASSERT_EQUAL(json_unsigned_or(root, "unlimited", 0), UNLIMITED);
    CU_ASSERT_EQUAL(json_signed_or(root, "least", 0), INT64_MIN);
    CU_ASSERT_EQUAL(json_seconds_or(root, "time", 0), UINT64_C(1798177912000001));
    unsigned share = 0;
    CU_ASSERT(json_get_percent(root, "share", &share) == 0 && share == 1205);
    CU_ASSERT_FALSE(json_bool_or(root, "no", true));
}

TEST(containers_nest)
{
    const Json *root =
        parse(" { \"a\" : [ [], {}, {\"b\":[1,2]} ] ,\r\n\"c\":\"\\ud83d\\uDE00\\u00e9\\/\\t\"}\n");
    CU_ASSERT_EQUAL_FATAL(json_length(root, "a"), 3);
    const Json *numbers = json_first(json_first(root, "a")->next->next, "b");
    CU_ASSERT_EQUAL(json_unsigned_or(numbers->next, NULL, 0), 2);
    CU_ASSERT_STRING_EQUAL(json_string_or(root, "c", ""), "\xf0\x9f\x98\x80\xc3\xa9/\t");
    CU_ASSERT_PTR_NULL(json_get(json_get(root, "a"), "b"));
    CU_ASSERT_PTR_NULL(json_get(json_get(root, "missing"), "b"));
}

TEST(only_json_is_json)
{
    static const char *const texts[] = {
        "",
        " ",
        "{",
        "[",
        "]",
        "[1,]",
        "[,1]",
        "[1 2]",
        "[1}",
        "{\"a\"}",
        "{\"a\":}",
        "{\"a\":1,}",
        "{a:1}",
        "{1:1}",
        "[[]1]",
        "1 2",
        "{}{}",
        "01",
        "-",
        "+1",
        "1.",
        ".5",
        "1e",
        "0x1",
        "NaN",
        "tru",
        "True",
        "'a'",
        "\"a",
        "\"\\x\"",
        "\"\\u12\"",
        "\"\\u0000\"",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "\"\\ud800\\u0041\"",
        "\"\n\"",
        "\"\xff\"",
        "\"\xc0\x80\"",
        "\"\xe2\x80",
        "[1]//",
    };
    ARRAY_FOREACH(text, texts, ELEMENTSOF(texts))
        CU_ASSERT_PTR_NULL(parse(*text));
    CU_ASSERT_EQUAL(json_parse(&document, "1\0", 2), -EINVAL);

    parse("{\n \"a\" 1}");
    CU_ASSERT_STRING_EQUAL(document.fault, "expected ':'");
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
        { "1e-99999999999999999999", -EINVAL, 7 },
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
