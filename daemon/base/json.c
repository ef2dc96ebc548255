#include "base/json.h"

#include <inttypes.h>

static void json_quote(Text *out, const char *string)
{
    text_add(out, "\"");
    while (*string) {
        uint32_t character;
        size_t n = utf8_decode(string, &character);
        if (n == 0)
            text_addf(out, "\\\\x%02x", (unsigned char)*string);
        else if (character == '"' || character == '\\')
            text_addf(out, "\\%c", *string);
        else if (!character_is_printable(character))
            text_addf(out, "\\u%04" PRIx32, character);
        else
            text_add_bytes(out, string, n);
        string += MAX(n, 1);
    }
    text_add(out, "\"");
}

static void json_key(Text *out, const char *key)
{
    if (out->length > 0 && !strchr("{[\n", out->data[out->length - 1]))
        text_add(out, ",");
    if (key) {
        json_quote(out, key);
        text_add(out, ":");
    }
}

static void json_add_word(Text *out, const char *key, const char *word)
{
    json_key(out, key);
    text_add(out, word);
}

void json_object_begin(Text *out, const char *key)
{
    json_add_word(out, key, "{");
}

void json_object_end(Text *out)
{
    text_add(out, "}");
}

void json_array_begin(Text *out, const char *key)
{
    json_add_word(out, key, "[");
}

void json_array_end(Text *out)
{
    text_add(out, "]");
}

void json_add_string(Text *out, const char *key, const char *value)
{
    json_add_word(out, key, value ? "" : "null");
    if (value)
        json_quote(out, value);
}

void json_add_unsigned(Text *out, const char *key, uint64_t value)
{
    json_add_word(out, key, value == UINT64_MAX ? "null" : "");
    if (value != UINT64_MAX)
        text_addf(out, "%" PRIu64, value);
}

void json_add_seconds(Text *out, const char *key, uint64_t usec)
{
    json_add_unsigned(out, key, usec == UINT64_MAX ? usec : usec / 1000000);
    if (usec != UINT64_MAX && usec % 1000000 != 0)
        text_addf(out, ".%06" PRIu64, usec % 1000000);
}

void json_add_signed(Text *out, const char *key, int64_t value)
{
    json_key(out, key);
    text_addf(out, "%" PRId64, value);
}

void json_add_percent(Text *out, const char *key, unsigned share)
{
    json_key(out, key);
    text_addf(out, "%u.%02u", share / 100, share % 100);
}

void json_add_bool(Text *out, const char *key, bool value)
{
    json_add_word(out, key, value ? "true" : "false");
}
