/* Command-line options. Each verb has one table of them, which gives both its parsing and its --help. */
#pragma once

#include <getopt.h>

#include "base/macro.h"

/* One row of a table, which ends with { 0 }. Set exactly one of `flag`, `string`, `list` and `parse`. */
typedef struct Option {
    const char *name;     /* the long form, without the dashes */
    char letter;          /* the short form, or 0 */
    const char *argument; /* the value's name in --help, or NULL if the option takes no value */
    const char *help;

    bool *flag;          /* is set to true */
    const char **string; /* is set to the value */
    char ***list;        /* gets a copy of each value, with `prefix` in front if there is one */
    const char *prefix;
    /* Stores the value in `field` and returns NULL, or returns what was expected, such as "a count". */
    const char *(*parse)(const char *value, void *field);
    void *field;
} Option;

typedef enum Operands {
    OPERANDS_NONE,
    OPERANDS_ONE_OR_NONE,
    OPERANDS_ANY,
    OPERANDS_COMMAND, /* required, and options end at its first word */
} Operands;

/* The text of --help around the list of options. */
typedef struct Usage {
    const char *synopsis, *description;
    const char *notes; /* printed after the options; may be NULL */
    Operands operands;
    /* The verb runs inside another program, so its errors name the verb and quote a refused word whole. */
    bool nested;
} Usage;

/*
 * Parses argv, whose first word is the verb. Returns -1 if the verb should go on, with its operands at
 * argv[optind]. Otherwise it has printed the help or logged an error, and returns the status to exit with.
 */
int options_parse(const Usage *usage, const Option *table, int argc, char **argv);

/* Logs an error in the command line, with a pointer to --help. Returns EXIT_USAGE. */
int usage_error(const char *verb, const char *format, ...) _printf_(2, 3);
