/* Whether the daemon may obey a file. */
#pragma once

#include "base/text.h"

/*
 * Succeeds for a regular file when only root can change it, or any directory or link on the way to it.
 * A refusal comes with a cause, and a failed system call without.
 */
int path_check_root_only(const char *path, Text *cause);
