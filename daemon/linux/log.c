#include "linux/log.h"

#include <stdio.h>

#include "base/text.h"

_printf_(2, 0) static void log_line(int error, const char *format, va_list arguments)
{
    char raw[2048];
    vsnprintf(raw, sizeof(raw), format, arguments);

    Text line = TEXT_FIXED(4 * sizeof(raw));
    text_add_plain(&line, raw);
    fprintf(stderr, "memgov: %s%s%s\n", line.data, error ? ": " : "", error ? strerror(-error) : "");
}

void log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(0, format, arguments);
    va_end(arguments);
}

int log_errno(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(error, format, arguments);
    va_end(arguments);
    return error;
}
