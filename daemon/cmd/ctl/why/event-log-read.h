/* Where a story comes from. */
#pragma once

#include "cmd/ctl/why/event-log.h"

/* All of the journal that this user may read. */
int event_log_read_journal(EventLog *log);
/* A file of --events. Each failure comes with a cause. */
int event_log_read_file(EventLog *log, const char *path, Text *cause);

/* Whether journald runs here. */
bool journal_exists(void);
/* Whether this user can read the system's journal, where the daemon's records are. */
bool journal_is_readable(void);
