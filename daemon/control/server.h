/* Accepts requests on the control socket. No client can block the event loop or take most of its time. */
#pragma once

#include "control/protocol.h"
#include "engine/workload.h"

typedef struct Client Client;

/* Must be zeroed before use. */
typedef struct Control {
    Engine *engine;
    char *path;
    bool is_daemon; /* any user may connect, and a pause survives a restart */
    sd_event_source *listener;
    Client *clients;
    HistoryHook history;
    uint64_t rate_limit_usec; /* for non-owners: each request moves this on by ten times its cost */
} Control;

int control_open(Control *control, Engine *engine, const char *path, bool is_daemon);
void control_close(Control *control);
