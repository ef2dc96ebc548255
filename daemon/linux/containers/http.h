/*
 * As much of HTTP as a container engine's socket needs: asynchronous requests with no body, and replies in
 * JSON. It speaks HTTP/1.0, so a reply is never chunked, and ends when the connection does.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/json-get.h"
#include "base/quantity.h"
#include "base/text.h"

#define HTTP_REPLY_MAX MIB(4)
#define HTTP_LINE_MAX KIB(256) /* of a stream */

typedef struct HttpCall HttpCall;

/*
 * `result` is the status, or a negative errno: -EBADMSG for what is not HTTP, -EMSGSIZE for too much.
 * `body` is NULL unless it is JSON. The handler may free the call, or start it again.
 */
typedef void (*HttpEnded)(HttpCall *call, int result, const json_t *body);
/* Gets NULL once the stream is open, and then each line. It may cancel the call, but not free it. */
typedef void (*HttpStreamed)(HttpCall *call, const json_t *line);

typedef struct HttpRequest {
    const char *socket, *method, *target;
    uint64_t timeout_usec; /* for the whole reply; in a stream, for its head */
    HttpEnded ended;
    HttpStreamed streamed; /* or NULL */
} HttpRequest;

/* Embedded in its caller. Start from zero. */
struct HttpCall {
    sd_event_source *io, *timer;
    HttpEnded ended;
    HttpStreamed streamed;
    int status; /* 0 until the head is read */
    Text input;
};

/* On failure, no handler is called. */
int http_call(HttpCall *call, sd_event *event, const HttpRequest *request);
void http_call_cancel(HttpCall *call);

static inline bool http_call_is_open(const HttpCall *call)
{
    return call->io;
}

/* Returns the status and the length of a reply's head, 0 if more must be read, or a negative errno. */
int http_head_parse(const char *text, size_t length, size_t *ret_length);
