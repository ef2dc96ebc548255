/* Faults in a verb's arguments. */
#pragma once

#include <getopt.h>

#include "base/macro.h"

/* Logs one, and returns the status for that. */
int usage_fault(const char *verb, const char *format, ...) _printf_(2, 3);

/* getopt_long(), which returns '?' after it has logged a fault. `letters` must start with ":" or "+:". */
int option_next(int argc, char **argv, const char *letters, const struct option *table);
