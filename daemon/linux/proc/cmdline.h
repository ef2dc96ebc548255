/* Derives display names for a process. `arguments` is the text of /proc/PID/cmdline plus one more NUL. */
#pragma once

#include "base/text.h"

/* Returns `comm`, completed from argv[0] if the kernel truncated it. */
void program_name(const char *comm, const char *arguments, char *ret, size_t size);

/* For an interpreter, the script that it runs, such as "shop.jar"; else "". */
void script_name(const char *comm, const char *arguments, size_t length, char *ret, size_t size);

/* The name of the source file, target or other file that it works on, such as "parser.cc"; else "". */
void subject_name(const char *arguments, size_t length, char *ret, size_t size);

/* Joins the arguments with spaces, in place, and drops the padding that setproctitle() leaves at the end. */
void arguments_flatten(Text *arguments);
