#include "linux/proc/columns.h"

#define BLANKS " \n"

bool column_next(const char **at, uint64_t *ret)
{
    const char *word = *at + strspn(*at, BLANKS);
    *at = word + strcspn(word, BLANKS);
    *ret = strtoull(word, NULL, 10);
    return *at > word;
}

uint64_t column_get(const char *text, size_t index)
{
    uint64_t value;
    while (column_next(&text, &value))
        if (index-- == 0)
            return value;
    return 0;
}
