/* Writes to a file, pipe or the journal without blocking. Data for a slow reader waits in a bounded queue. */
#pragma once

#include <systemd/sd-event.h>

#include "base/text.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

typedef enum WriterKind {
    WRITER_STREAM,
    WRITER_JOURNAL,
} WriterKind;

typedef struct NonblockWriter {
    int fd;
    WriterKind kind;
    sd_event_source *retry; /* NULL while the writer is closed */
    Text backlog;           /* records, each followed by a NUL */
    size_t sent;
    int error; /* why a record was lost, or 0 */
} NonblockWriter;

/* Takes ownership of `fd`, even on failure. */
int nonblock_writer_open(NonblockWriter *writer, sd_event *event, int fd, WriterKind kind);
int nonblock_writer_open_file(NonblockWriter *writer, sd_event *event, const char *path, int flags);
/* sd_journal_send() would block while journald is stuck, so this speaks its protocol directly. */
int nonblock_writer_open_journal(NonblockWriter *writer, sd_event *event);

static inline bool nonblock_writer_is_open(const NonblockWriter *writer)
{
    return writer->retry;
}

/* The record must hold no NUL. Returns an error if the record was dropped. */
int nonblock_writer_write(NonblockWriter *writer, const Text *record);

/* Waits a few seconds for the backlog to drain. Returns the writer's `error`. */
int nonblock_writer_close(NonblockWriter *writer);
