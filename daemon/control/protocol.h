/*
 * The messages on the control socket: one request and one reply, each a line of JSON with a version.
 * docs/dev/control-socket.md describes both.
 */
#pragma once

#include "base/quantity.h"
#include "base/text.h"

#define CONTROL_VERSION 1
#define REQUEST_MAX 2048
#define TARGET_MAX 255

typedef enum Verb {
    VERB_STATUS,
    VERB_RECYCLE,
    VERB_PAUSE,
    VERB_RESUME,
    VERB_HISTORY,
    N_VERBS,
} Verb;

typedef struct Request {
    Verb verb;
    char target[TARGET_MAX + 1]; /* a workload, a unit or a PID; or "" */
    bool all;                    /* every worker of the target, or every workload */
    uint64_t n_workers;          /* the maximum to list for each workload, or UNLIMITED */
} Request;

/* Answers VERB_HISTORY. `add` is NULL where no history is kept. */
typedef struct HistoryHook {
    void (*add)(void *userdata, Text *reply);
    void *userdata;
} HistoryHook;

void request_write(const Request *request, Text *out);
/* On -EINVAL, `cause` says what is wrong. */
int request_parse(const char *text, size_t length, Request *ret, Text *cause);

void reply_begin(Text *out);
void reply_end(Text *out);
/* Replaces the contents of `out` with an error reply. */
void reply_refuse(Text *out, const char *cause);

/* The target as a PID, or 0 if it is not one. */
int target_pid(const char *target);
/* As with systemctl, ".service" may be left out. `unit` may be NULL. */
bool target_is_unit(const char *target, const char *unit);
