/* Shared by the verbs that talk to the daemon: common options, the status request, and printing. */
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

/* The daemon's status, and the memory that its strings point into. It starts zeroed. */
typedef struct StatusReply {
    Reply reply;
    Status status;
    char **names;
} StatusReply;

/* Asks for the status. Errors are those of socket_ask(), and leave the reply empty. */
int status_reply_take(StatusReply *reply, const char *socket, const char *target, uint64_t n_workers,
                      Text *cause);
void status_reply_done(StatusReply *reply);
/* The worker that the request named, or NULL if it named none. */
const WorkerStatus *status_reply_worker(const StatusReply *reply);

/* An empty layout as wide as the terminal, or of unlimited width in a pipe. */
TextLayout layout_for_stdout(void);
bool colour_is_wanted(void);

/* These print to standard output, and return an exit status. */
int layout_print(const TextLayout *layout);
int text_print(const Text *text);
/* Does the work of `memgov status`. A count of UNLIMITED selects the default. */
int status_print(const CtlOptions *options);
