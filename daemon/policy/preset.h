/*
 * Finds presets, the policies that ship with memgov. They are built in, and a file of the same name near the
 * executable or in share/memgov/policies overrides one.
 */
#pragma once

#include "policy/policy.h"

typedef struct BuiltinPreset {
    const char *name, *text;
} BuiltinPreset;

/* The files in policies/, as scripts/embed-presets writes them. The last row is empty. */
extern const BuiltinPreset builtin_presets[];

#define PRESET_IS_BUILT_IN 1

/*
 * Sets the document's path, and returns 0 if that is a file for the caller to read. A built-in preset comes
 * with its contents. On -ENOENT, `cause` suggests a similar name or lists the presets.
 */
int preset_find(const char *name, Document *ret, Text *cause);

/* The names of all presets, built in or not, sorted. */
int preset_names_list(char ***names);

/* The name of the preset that is made for a program, or NULL. */
const char *preset_for_program(const char *program);

/* Appends the paths of a directory's *.ini files, sorted. A missing directory holds none. */
int ini_files_list(const char *directory, size_t max, char ***paths);
