#include "base/strv.h"

#include <fnmatch.h>

size_t strv_length(char *const *strv)
{
    size_t n = 0;
    STRV_FOREACH(item, strv)
        n++;
    return n;
}

int strv_add(char ***strv, const char *string)
{
    _cleanup_free_ char *copy = strdup(string);
    size_t n = strv_length(*strv);
    char **longer = copy ? reallocarray(*strv, n + 2, sizeof(char *)) : NULL;
    if (!longer)
        return -ENOMEM;

    longer[n] = TAKE_PTR(copy);
    longer[n + 1] = NULL;
    *strv = longer;
    return 0;
}

char **strv_free(char **strv)
{
    STRV_FOREACH(item, strv)
        free(*item);
    free(strv);
    return NULL;
}

bool strv_match(char *const *patterns, const char *string)
{
    STRV_FOREACH(pattern, patterns)
        if (fnmatch(*pattern, string, 0) == 0)
            return true;
    return false;
}

bool strv_contains(char *const *strv, const char *string)
{
    STRV_FOREACH(item, strv)
        if (streq(*item, string))
            return true;
    return false;
}
