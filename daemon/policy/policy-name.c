/* Validates the names of workloads and presets, and derives them from file names and commands. */
#include <ctype.h>
#include <strings.h>

#include "policy/policy.h"

static bool may_start_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool may_be_in_name(char c)
{
    return may_start_name(c) || c == '-' || c == '.';
}

bool policy_name_is_valid(const char *name)
{
    size_t n = 0;
    while (may_be_in_name(name[n]))
        n++;
    return may_start_name(name[0]) && !name[n] && n <= POLICY_NAME_MAX;
}

size_t policy_name_length(const char *file_name)
{
    const char *suffix = strrchr(file_name, '.');
    return suffix && strcasecmp(suffix, ".ini") == 0 ? (size_t)(suffix - file_name) : strlen(file_name);
}

void policy_name_from_command(const char *command, char name[static POLICY_NAME_MAX + 1])
{
    const char *start = basename(command);
    while (*start && !may_start_name(*start))
        start++;

    string_copy(name, POLICY_NAME_MAX + 1, *start ? start : "command");
    for (char *p = name; *p; p++)
        if (!may_be_in_name(*p))
            *p = '_';
}
