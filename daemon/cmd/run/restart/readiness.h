/* Finds out whether one start of the command is ready to serve: it says so, or it waits for connections. */
#pragma once

#include "sources/tree/tree.h"

/* In rising order of certainty. */
typedef enum ReadySign {
    SIGN_NONE,
    SIGN_POLLS, /* on descriptors that may include a listening socket */
    SIGN_ACCEPTS,
    SIGN_NOTIFIED, /* READY=1 */
} ReadySign;

typedef struct ReadyWatch {
    Workload *workload;
    const Branch *branch;  /* set by the owner; NULL while there is none */
    ReadySign sign;        /* the best so far */
    ShortText socket_name; /* for NOTIFY_SOCKET */

    sd_event_source *socket;
    bool is_reading;
    uint64_t due_usec; /* of the next look at its processes */
} ReadyWatch;

int ready_watch_open(ReadyWatch *watch, Workload *workload);
void ready_watch_close(ReadyWatch *watch);
/* Call this at each step. */
void ready_watch_sample(ReadyWatch *watch);
