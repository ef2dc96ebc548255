#include "linux/proc/cmdline.h"

#include <ctype.h>

#include "base/strv.h"
#include "linux/proc/parse.h"

void program_name(const char *comm, const char *arguments, char *ret, size_t size)
{
    bool cut = strlen(comm) == COMM_SIZE - 1 && startswith(basename(arguments), comm);
    string_copy(ret, size, cut ? basename(arguments) : comm);
}

void script_name(const char *comm, const char *arguments, size_t length, char *ret, size_t size)
{
    static char *const interpreters[] = { "java", "python", "python[0-9]*", "node", "ruby",
                                          "perl", "sh",     "bash",         NULL };
    static char *const take_a_value[] = { "-cp",      "-classpath", "--class-path", "-p", "--add-*s",
                                          "-[WXIro]", NULL };
    static char *const take_code[] = { "-[ceE]", "-[a-zA-Z]c", "-[a-zA-Z][a-zA-Z]c", "--eval", NULL };

    ret[0] = '\0';
    if (!strv_match(interpreters, comm))
        return;

    const char *previous = "";
    for (size_t at = strlen(arguments) + 1; at < length; at += strlen(previous) + 1) {
        const char *argument = arguments + at;
        if (strv_match(take_code, argument))
            return;
        if (argument[0] != '-' && !strv_match(take_a_value, previous)) {
            string_copy(ret, size, basename(argument));
            return;
        }
        previous = argument;
    }
}

/* How surely an argument names the work. 0 for options, code, URLs and assignments, which may hold secrets.
 */
static int subject_rank(const char *argument, const char *previous)
{
    static char *const sources[] = { "*.[cCsSmf]", "*.cc", "*.c[px][px]", "*.cu", "*.mm",    "*.[fF]90",
                                     "*.rs",       "*.go", "*.java",      "*.kt", "*.scala", "*.swift",
                                     "*.hs",       "*.ml", "*.zig",       "*.ts", NULL };

    if (argument[0] == '-' || strpbrk(argument, " \t\n=:@") || !*basename(argument))
        return 0;
    if (streq(previous, "--crate-name"))
        return 4;
    if (streq(previous, "-o"))
        return 2;
    if (strv_match(sources, argument))
        return 3;

    const char *suffix = strrchr(basename(argument), '.');
    return previous[0] != '-' && suffix && suffix > basename(argument) && isalpha((unsigned char)suffix[1]);
}

void subject_name(const char *arguments, size_t length, char *ret, size_t size)
{
    const char *previous = arguments;
    int best = 0;

    ret[0] = '\0';
    for (size_t at = strlen(arguments) + 1; at < length; at += strlen(previous) + 1) {
        const char *argument = arguments + at;
        int rank = subject_rank(argument, previous);
        /* Of plain files the last counts, since an interpreter's script comes first. */
        if (rank > best || (rank == 1 && best == 1)) {
            string_copy(ret, size, basename(argument));
            best = rank;
        }
        previous = argument;
    }
}

void arguments_flatten(Text *arguments)
{
    ARRAY_FOREACH(byte, arguments->data, arguments->length)
        if (*byte == '\0')
            *byte = ' ';
    while (arguments->length > 0 && arguments->data[arguments->length - 1] == ' ')
        arguments->data[--arguments->length] = '\0';
}
