#include "cmd/options.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

#include "base/strv.h"
#include "base/text-layout.h"
#include "cmd/verbs.h"
#include "linux/log.h"

#define OPTIONS_MAX 64
#define HELP_WIDTH 90

static const Option help_option = { "help", 'h', .help = "Show this help" };

int usage_error(const char *verb, const char *format, ...)
{
    _cleanup_(text_done) Text text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    log_error("%s; see 'memgov %s --help'", text_string(&text), verb);
    return EXIT_USAGE;
}

/* The bash completion reads the options and their arguments from this layout. */
static void option_show(const Option *option, size_t width, TextLayout *layout)
{
    Text label = TEXT_FIXED(HELP_WIDTH);
    if (option->letter)
        text_addf(&label, "  -%c,", option->letter);
    text_addf(&label, "%*s--%s %-*s  ", option->letter ? 1 : 6, "", option->name,
              (int)(width - strlen(option->name)), option->argument ? option->argument : "");
    layout_wrap(layout, STYLE_PLAIN, label.data, option->help);
}

static int help_print(const Usage *usage, const Option *table)
{
    size_t width = strlen(help_option.name);
    for (const Option *option = table; option->name; option++)
        width = MAX(width, strlen(option->name) + (option->argument ? strlen(option->argument) : 0));

    _cleanup_(layout_done) TextLayout layout = { .width = HELP_WIDTH };
    for (const Option *option = table; option->name; option++)
        option_show(option, width, &layout);
    option_show(&help_option, width, &layout);

    printf("Usage: memgov %s\n\n%s\n\n", usage->synopsis, usage->description);
    ARRAY_FOREACH(line, layout.lines, layout.n_lines)
        puts(line->text);
    if (usage->notes)
        printf("\n%s\n", usage->notes);
    return layout.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* What getopt_long() returns for a row: its letter, or else a number above every character. */
static int option_code(const Option *table, const Option *option)
{
    return option->letter ? option->letter : UCHAR_MAX + 1 + (int)(option - table);
}

static void getopt_tables_fill(const Option *table, struct option *longs, Text *letters)
{
    *longs++ = (struct option){ help_option.name, no_argument, NULL, help_option.letter };
    text_addf(letters, ":%c", help_option.letter);
    for (const Option *option = table; option->name; option++) {
        assert(option - table < OPTIONS_MAX);
        *longs++ = (struct option){ option->name, option->argument ? required_argument : no_argument, NULL,
                                    option_code(table, option) };
        if (option->letter)
            text_addf(letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
}

static int option_store(const Option *option, const char *value, Text *error)
{
    if (option->flag) {
        *option->flag = true;
    } else if (option->string) {
        *option->string = value;
    } else if (option->list) {
        _cleanup_(text_done) Text item = { 0 };
        text_addf(&item, "%s%s", option->prefix ? option->prefix : "", value);
        return item.cut ? -ENOMEM : strv_add(option->list, text_string(&item));
    } else {
        const char *expected = option->parse(value, option->field);
        if (expected)
            text_addf(error, "--%s takes %s, not '%s'", option->name, expected, value);
        return expected ? -EINVAL : 0;
    }
    return 0;
}

/* Describes the option that getopt_long() just refused. `before` is optind before that call. */
static int option_refuse(const Usage *usage, char **argv, int before, int code, Text *error)
{
    /* In the middle of a word of several letters, optind has not moved past the word yet. */
    bool is_long = optind > before && startswith(argv[optind - 1], "--");
    const char letter[] = { '-', (char)optopt, '\0' }, *option = is_long ? argv[optind - 1] : letter;
    text_addf(error, "%s '%s'", code == ':' ? "a value must follow" : "unknown option",
              usage->nested ? argv[before] : option);
    return -EINVAL;
}

static int operands_check(Operands operands, char **words, Text *error)
{
    if (operands == OPERANDS_COMMAND && !words[0])
        text_add(error, "no command to run");
    else if (operands == OPERANDS_NONE && words[0])
        text_addf(error, "unexpected argument '%s'", words[0]);
    else if (operands == OPERANDS_ONE_OR_NONE && words[0] && words[1])
        text_addf(error, "unexpected argument '%s'", words[1]);
    else
        return 0;
    return -EINVAL;
}

int options_parse(const Usage *usage, const Option *table, int argc, char **argv)
{
    struct option longs[OPTIONS_MAX + 2] = { 0 };
    Text letters = TEXT_FIXED(2 * OPTIONS_MAX + 4);
    text_add(&letters, usage->operands == OPERANDS_COMMAND ? "+" : "");
    getopt_tables_fill(table, longs, &letters);

    _cleanup_(text_done) Text error = { 0 };
    if (usage->nested)
        text_addf(&error, "%s: ", argv[0]);

    int r = 0;
    for (int code, before = optind;
         r == 0 && (code = getopt_long(argc, argv, letters.data, longs, NULL)) != -1; before = optind) {
        if (code == help_option.letter)
            return help_print(usage, table);

        const Option *option = table;
        while (option->name && option_code(table, option) != code)
            option++;
        r = option->name ? option_store(option, optarg, &error)
                         : option_refuse(usage, argv, before, code, &error);
    }
    if (r == 0)
        r = operands_check(usage->operands, argv + optind, &error);
    if (r == -ENOMEM) {
        log_errno(r, "cannot read the arguments");
        return EXIT_FAILURE;
    }
    return r < 0 ? usage_error(argv[0], "%s", text_string(&error)) : -1;
}
