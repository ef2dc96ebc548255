/* Strips the version from a program's name, so that runs can be compared across upgrades. */
#pragma once

#include "base/macro.h"

/* The length of the name without its version: "gcc-12", "python3.11" and "aws_v4.67.0_x5" all have one. */
size_t program_name_length(const char *name);
