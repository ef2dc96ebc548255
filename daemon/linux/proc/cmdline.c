#include "linux/proc/cmdline.h"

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
    static char *const take_code[] = { "-[ceE]", "-[a-z]c", "--eval", NULL };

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

void arguments_flatten(Text *arguments)
{
    ARRAY_FOREACH(byte, arguments->data, arguments->length)
        if (*byte == '\0')
            *byte = ' ';
    while (arguments->length > 0 && arguments->data[arguments->length - 1] == ' ')
        arguments->data[--arguments->length] = '\0';
}
