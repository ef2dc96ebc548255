/* NULL-terminated arrays of strings on the heap. NULL counts as an empty array. */
#pragma once

#include "base/macro.h"

#define STRV_FOREACH(item, strv) for (char *const *item = (strv); item && *item; item++)

size_t strv_length(char *const *strv);
int strv_add(char ***strv, const char *string);
char **strv_free(char **strv);

bool strv_contains(char *const *strv, const char *string);
/* Whether any of the shell patterns matches the whole string. */
bool strv_match(char *const *patterns, const char *string);

static inline void strv_freep(char ***strv)
{
    strv_free(*strv);
}
