/* A string buffer, and the escaping that makes untrusted text safe to show on a terminal. */
#pragma once

#include <stdarg.h>

#include "base/macro.h"

/* A zeroed Text grows on the heap. TEXT_FIXED() lives on the stack, and works when malloc does not. */
typedef struct Text {
    char *data;
    size_t length, capacity;
    bool fixed;
    bool cut; /* something did not fit; all that follows is dropped */
} Text;

#define TEXT_FIXED(size) ((Text){ .data = (char[size]){ 0 }, .capacity = (size), .fixed = true })

void text_done(Text *text);
void text_clear(Text *text);
const char *text_string(const Text *text);

void text_add_bytes(Text *text, const void *bytes, size_t n);
void text_add(Text *text, const char *string);
void text_addf(Text *text, const char *format, ...) _printf_(2, 3);
void text_addv(Text *text, const char *format, va_list arguments) _printf_(2, 0);

/* Adds printable UTF-8 as it is. Control characters, bidi controls and invalid bytes become \xNN. */
void text_add_plain(Text *text, const char *string);

/* The length of the valid UTF-8 character that starts here, or 0. */
size_t utf8_decode(const char *string, uint32_t *ret);
bool character_is_printable(uint32_t character);

/* Copies as much as fits, and always terminates. */
void string_copy(char *to, size_t size, const char *from);
