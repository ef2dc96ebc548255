/* Prints error messages for the user who ran memgov. What happens to a workload is logged as an event. */
#pragma once

#include "base/macro.h"

/* Writes "memgov: ...\n" to standard error. Unprintable characters are escaped as \xNN. */
void log_error(const char *format, ...) _printf_(1, 2);

/* Adds ": " and the text of a negative errno, which it returns. */
int log_errno(int error, const char *format, ...) _printf_(2, 3);
