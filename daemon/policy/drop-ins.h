/* Finds the drop-ins of a policy or of memgov.conf, and the files near them that nothing reads. */
#pragma once

#include "base/text.h"

#define DROP_INS_MAX 64

/* Lists the *.conf in PATH.d, sorted. A failure is added to `error` as a line. */
int drop_ins_list(const char *path, bool root_only, char ***ret, Text *error);

/* `why` follows "PATH is not read, ". */
typedef void UnreadHandler(void *userdata, const char *path, const char *why, const char *fix);

/* Reports what is not read in PATH.d. Hidden files and backups are passed over. */
void unread_drop_ins_find(const char *path, UnreadHandler *handler, void *userdata);
/* The same for all that the daemon reads. */
void unread_files_find(UnreadHandler *handler, void *userdata);
