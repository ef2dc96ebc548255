/* Output that never blocks the loop. What a slow reader does not take waits in a bounded backlog. */
#pragma once

#include <systemd/sd-event.h>

#include "base/text.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

typedef enum OutletKind {
    OUTLET_STREAM,
    OUTLET_JOURNAL,
} OutletKind;

typedef struct Outlet {
    int fd;
    OutletKind kind;
    sd_event_source *retry; /* NULL while it is closed */
    Text backlog;           /* records, each followed by a NUL */
    size_t sent;
    int error; /* why something was lost, or 0 */
} Outlet;

/* Takes the descriptor, even on failure. */
int outlet_open(Outlet *outlet, sd_event *event, int fd, OutletKind kind);
int outlet_open_file(Outlet *outlet, sd_event *event, const char *path, int flags);
/* sd_journal_send() would block while journald is stuck, so this speaks its protocol directly. */
int outlet_open_journal(Outlet *outlet, sd_event *event);

static inline bool outlet_is_open(const Outlet *outlet)
{
    return outlet->retry;
}

/* The record must hold no NUL. Returns an error if it is lost. */
int outlet_write(Outlet *outlet, const Text *record);

/* Waits a few seconds for the backlog to go. Returns `error`. */
int outlet_close(Outlet *outlet);
