/* Finds presets, the policies that ship with memgov: near the executable, or in share/memgov/policies. */
#pragma once

#include "base/text.h"

/* On -ENOENT, `cause` suggests a similar name or lists the installed presets. */
int preset_find(const char *name, char **ret_path, Text *cause);

/* The name of the preset that is made for a program, or NULL. */
const char *preset_for_program(const char *program);

/* Appends the paths of a directory's *.ini files, sorted. A missing directory holds none. */
int ini_files_list(const char *directory, size_t max, char ***paths);
