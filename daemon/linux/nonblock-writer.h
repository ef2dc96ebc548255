/* Writes to a file, pipe, the journal or syslog without blocking. Data for a slow reader waits in a bounded
 * queue. */
#pragma once

#include <systemd/sd-event.h>

#include "base/text.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define SYSLOG_SOCKET "/dev/log"

typedef enum WriterKind {
    WRITER_STREAM,
    WRITER_JOURNAL,
    WRITER_SYSLOG, /* its queue is small, and also waits for a syslogd that is not running */
} WriterKind;

typedef struct NonblockWriter {
    int fd;
    WriterKind kind;
    sd_event_source *retry; /* NULL while the writer is closed */
    Text backlog;           /* records, each followed by a NUL */
    size_t sent;
    uint64_t retry_usec; /* the pause before the next attempt */
    int error;           /* why a record was lost, or 0 */
} NonblockWriter;

/* Takes ownership of `fd`, even on failure. */
int nonblock_writer_open(NonblockWriter *writer, sd_event *event, int fd, WriterKind kind);
int nonblock_writer_open_file(NonblockWriter *writer, sd_event *event, const char *path, int flags);
/* sd_journal_send() and syslog() would block while their server is stuck, so this sends the datagrams itself.
 */
int nonblock_writer_open_log(NonblockWriter *writer, sd_event *event, WriterKind kind);

static inline bool nonblock_writer_is_open(const NonblockWriter *writer)
{
    return writer->retry;
}

/* The record must hold no NUL. Returns an error if the record was dropped. */
int nonblock_writer_write(NonblockWriter *writer, const Text *record);

/* Waits a few seconds for the backlog to drain. Returns the writer's `error`. */
int nonblock_writer_close(NonblockWriter *writer);
