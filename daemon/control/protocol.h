/*
 * What passes over the control socket: one request and one reply, each a line of JSON with a version.
 * docs/operating.md describes both.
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
    N_VERBS,
} Verb;

typedef struct Request {
    Verb verb;
    char target[TARGET_MAX + 1]; /* a workload, a unit or a PID; or "" */
    bool all;                    /* every worker of the target, or every workload */
    uint64_t n_workers;          /* the most to list for each workload, or UNLIMITED */
} Request;

void request_write(const Request *request, Text *out);
/* -EINVAL comes with a cause. */
int request_parse(const char *text, size_t length, Request *ret, Text *cause);

void reply_begin(Text *out);
void reply_end(Text *out);
/* Replaces whatever `out` holds. */
void reply_refuse(Text *out, const char *cause);

/* The PID that a target spells, or 0. */
int target_pid(const char *target);
/* As with systemctl, ".service" may be left out. `unit` may be NULL. */
bool target_is_unit(const char *target, const char *unit);
