/* The daemon's Unix control socket: listening on it, and sending it a request as a client. */
#pragma once

#include "base/json-get.h"
#include "control/protocol.h"
#include "engine/state-file.h"

#define CONTROL_SOCKET RUNTIME_DIRECTORY "/control"

/* Returns a non-blocking descriptor. An existing file is replaced only if it is a socket with no listener. */
int socket_listen(const char *path, mode_t mode);

typedef struct Reply {
    Text text;
    JsonDocument document;
} Reply;

void reply_done(Reply *reply);

/*
 * Sends a request and waits for the reply. Any failure is explained in `cause`.
 * -ECONNREFUSED: nobody listens. -EINVAL: the request was refused.
 */
int socket_ask(const char *path, const Request *request, Reply *reply, Text *cause);
