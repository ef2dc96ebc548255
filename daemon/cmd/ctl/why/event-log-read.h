/* Fills an event log from the journal, from the daemon's files, or from a file that `memgov run --events`
 * wrote. */
#pragma once

#include "cmd/ctl/why/event-log.h"

/* Searches every local journal that this user may read. */
int event_log_read_journal(EventLog *log);
/* For these two, any failure is explained in `cause`. The first returns how many files there were. */
int event_log_read_daemon_files(EventLog *log, Text *cause);
int event_log_read_file(EventLog *log, const char *path, Text *cause);

/* Whether journald runs here. */
bool journal_exists(void);
/* Whether this user can read the system's journal, where the daemon's records are. */
bool journal_is_readable(void);
