/* Both ends of the control socket. */
#pragma once

#include "base/json-get.h"
#include "control/protocol.h"
#include "engine/state-file.h"

#define CONTROL_SOCKET RUNTIME_DIRECTORY "/control"

/* Returns a descriptor that does not block. Replaces a socket on which nobody listens, and nothing else. */
int socket_listen(const char *path, mode_t mode);

typedef struct Reply {
    Text text;
    JsonDocument document;
} Reply;

void reply_done(Reply *reply);

/*
 * Sends a request and waits for the reply. Each failure comes with a cause.
 * -ECONNREFUSED: nobody listens. -EINVAL: the request was refused.
 */
int socket_ask(const char *path, const Request *request, Reply *reply, Text *cause);
