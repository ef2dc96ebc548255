/* Complaints to the person who typed the command. What happens to a workload is an event instead. */
#pragma once

#include "base/macro.h"

/* Writes "memgov: ...\n" to standard error, as plain text whatever the arguments hold. */
void log_error(const char *format, ...) _printf_(1, 2);

/* Adds ": " and the text of a negative errno, which it returns. */
int log_errno(int error, const char *format, ...) _printf_(2, 3);
