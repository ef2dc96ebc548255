#include "base/text.h"

#include <stdio.h>

void text_done(Text *text)
{
    if (!text->fixed)
        free(text->data);
    *text = (Text){ 0 };
}

void text_clear(Text *text)
{
    text->length = 0;
    text->cut = false;
    if (text->data)
        text->data[0] = '\0';
}

const char *text_string(const Text *text)
{
    return text->data ? text->data : "";
}

static bool text_reserve(Text *text, size_t n)
{
    size_t needed = text->length + n + 1;
    if (!text->cut && needed > text->capacity)
        text->cut = text->fixed || ARRAY_RESERVE(text->data, text->capacity, MAX(needed, 64)) < 0;
    return !text->cut;
}

void text_add_bytes(Text *text, const void *bytes, size_t n)
{
    if (!text_reserve(text, n))
        return;

    memcpy(text->data + text->length, bytes, n);
    text->length += n;
    text->data[text->length] = '\0';
}

void text_add(Text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_addv(Text *text, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int n = vsnprintf(NULL, 0, format, copy);
    va_end(copy);

    if (n >= 0 && text_reserve(text, (size_t)n))
        text->length += (size_t)vsnprintf(text->data + text->length, (size_t)n + 1, format, arguments);
}

void text_addf(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_addv(text, format, arguments);
    va_end(arguments);
}

size_t utf8_decode(const char *string, uint32_t *ret)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)string;

    if (bytes[0] < 0x80) {
        *ret = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t n = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t character = bytes[0] & (0x7fU >> n);
    for (size_t i = 1; i < n; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    if (character < smallest[n] || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        return 0;

    *ret = character;
    return n;
}

bool character_is_printable(uint32_t c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return !control && !reorders;
}

void text_add_plain(Text *text, const char *string)
{
    while (*string) {
        uint32_t character;
        size_t n = utf8_decode(string, &character);
        if (n > 0 && character_is_printable(character)) {
            text_add_bytes(text, string, n);
            string += n;
        } else {
            text_addf(text, "\\x%02x", (unsigned char)*string++);
        }
    }
}

void string_copy(char *to, size_t size, const char *from)
{
    size_t n = strnlen(from, size - 1);
    memmove(to, from, n);
    to[n] = '\0';
}
