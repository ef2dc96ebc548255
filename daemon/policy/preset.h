/* Where presets live. */
#pragma once

#include "base/text.h"

/* -ENOENT comes with a cause that names the presets that there are. */
int preset_find(const char *name, char **ret_path, Text *cause);

/* Appends the paths of a directory's *.ini files, sorted. A missing directory holds none. */
int ini_files_list(const char *directory, size_t most, char ***paths);
