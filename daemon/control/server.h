/* The control socket. No client can make the loop wait, or take more than a bounded share of it. */
#pragma once

#include "engine/workload.h"

typedef struct Client Client;

/* It starts zeroed. */
typedef struct Control {
    Engine *engine;
    char *path;
    bool is_daemon; /* anybody may connect, and pauses are stored */
    sd_event_source *listener;
    Client *clients;
    uint64_t rate_limit_usec; /* when the time spent on other users will be within their share again */
} Control;

int control_open(Control *control, Engine *engine, const char *path, bool is_daemon);
void control_close(Control *control);

/* For `run`: a socket of the user's own, for as long as the workload lives. */
int control_attach(Workload *workload, const char *path);
