/* The name by which a program is known from one release to the next. */
#pragma once

#include "base/macro.h"

/* The length of the name without its version: "gcc-12", "python3.11" and "aws_v4.67.0_x5" all have one. */
size_t program_name_length(const char *name);
