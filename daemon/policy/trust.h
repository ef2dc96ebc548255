/* Checks that only root can change a file, since the daemon runs the commands in it as root. */
#pragma once

#include "base/text.h"

/*
 * Succeeds for a regular file if only root can change it and every directory and symlink in its path. A
 * refusal is explained in `cause`; a failed system call is not.
 */
int path_check_root_only(const char *path, Text *cause);
int directory_check_root_only(const char *path, Text *cause);
