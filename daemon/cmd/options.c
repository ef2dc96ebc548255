#include "cmd/options.h"

#include "base/text.h"
#include "cmd/verbs.h"
#include "linux/log.h"

int usage_fault(const char *verb, const char *format, ...)
{
    _cleanup_(text_done) Text text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    log_error("%s; see 'memgov %s --help'", text_string(&text), verb);
    return EXIT_USAGE;
}

int option_next(int argc, char **argv, const char *letters, const struct option *table)
{
    int before = optind, option = getopt_long(argc, argv, letters, table, NULL);
    if (option != '?' && option != ':')
        return option;

    /* In the middle of a word of several letters, optind has not moved past it yet. */
    bool is_long = optind > before && startswith(argv[optind - 1], "--");
    const char letter[] = { '-', (char)optopt, '\0' };
    usage_fault(argv[0], "%s '%s'", option == ':' ? "a value must follow" : "unknown option",
                is_long ? argv[optind - 1] : letter);
    return '?';
}
