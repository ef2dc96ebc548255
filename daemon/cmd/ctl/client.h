/* What the operator's verbs share: options, the question to the daemon, and the terminal. */
#pragma once

#include "cmd/ctl/status-page.h"
#include "cmd/options.h"
#include "control/socket.h"

typedef struct CtlOptions {
    const char *socket, *target; /* the target is "" if there is none */
    uint64_t count, delay_usec;
    bool json, all;
} CtlOptions;

#define OPTION_SOCKET(options)                                                         \
    {                                                                                  \
        "socket", 0, "PATH", "Ask a 'memgov run --socket PATH' instead of the daemon", \
            .string = &(options)->socket                                               \
    }

/* options_parse(), which also sets the default socket and takes the operand as the target. */
int ctl_options_parse(const Usage *usage, const Option *table, int argc, char **argv, CtlOptions *options);
const char *count_option_parse(const char *value, void *field);

Request request_of(Verb verb, const char *target);

/* The daemon's status, with all that it points to. It starts zeroed. */
typedef struct StatusReply {
    Reply reply;
    Status status;
    char **names;
} StatusReply;

/* Fails as socket_ask() does, and then holds no workloads. */
int status_reply_take(StatusReply *reply, const char *socket, const char *target, uint64_t n_workers,
                      Text *cause);
void status_reply_done(StatusReply *reply);
/* The worker that was asked about, if the target was one. */
const WorkerStatus *status_reply_worker(const StatusReply *reply);

/* A page as wide as standard output, which has no limit in a pipe. */
TextLayout layout_for_stdout(void);
bool colour_is_wanted(void);

/* These print to standard output, and return an exit status. */
int layout_print(const TextLayout *layout);
int text_print(const Text *text);
/* status.c: a count of UNLIMITED stands for the default. */
int status_print(const CtlOptions *options);
