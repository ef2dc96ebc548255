#include "cmd/report/recording/program-name.h"

/* Only after these names is a bare number a version. In cc1, m4 and bzip2 it is part of the name. */
static bool is_numbered_interpreter(const char *name, size_t length)
{
    static const char *const names[] = { "lua", "perl", "php", "php-fpm", "pip", "pypy", "python", "ruby" };
    ARRAY_FOREACH(known, names, ELEMENTSOF(names))
        if (strlen(*known) == length && strncmp(*known, name, length) == 0)
            return true;
    return false;
}

/* Whether the text starts like "4.67". */
static bool is_dotted(const char *text)
{
    size_t n = strspn(text, DIGITS);
    return n > 0 && text[n] == '.' && strspn(text + n + 1, DIGITS) > 0;
}

static bool is_number(const char *text)
{
    return *text && text[strspn(text, DIGITS)] == '\0';
}

size_t program_name_length(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 1; i < length; i++) {
        const char *rest = name + i;
        if (strchr("-_.@", *rest)) {
            rest += rest[1] == 'v' ? 2 : 1;
            if (is_dotted(rest) || is_number(rest))
                return i;
        } else if (!strchr(DIGITS, name[i - 1])) {
            if (is_dotted(rest) || (is_number(rest) && is_numbered_interpreter(name, i)))
                return i;
        }
    }
    return length;
}
