/* Writes JSON into a Text, which needs no malloc if it is fixed. `key` is NULL outside objects. */
#pragma once

#include "base/text.h"

void json_object_begin(Text *out, const char *key);
void json_object_end(Text *out);
void json_array_begin(Text *out, const char *key);
void json_array_end(Text *out);

/* NULL is written as null. A byte that is not UTF-8 becomes the four characters \xNN. */
void json_add_string(Text *out, const char *key, const char *value);
/* UNLIMITED and NEVER are written as null. */
void json_add_unsigned(Text *out, const char *key, uint64_t value);
void json_add_seconds(Text *out, const char *key, uint64_t usec);
void json_add_signed(Text *out, const char *key, int64_t value);
void json_add_percent(Text *out, const char *key, unsigned share);
void json_add_bool(Text *out, const char *key, bool value);
