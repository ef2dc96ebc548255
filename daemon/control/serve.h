/* Answers the requests that arrive on the control socket: status, recycle, pause, resume and history. */
#pragma once

#include "control/protocol.h"
#include "engine/workload.h"

typedef struct Call {
    Engine *engine;
    Request request;
    uid_t uid;     /* the peer's, from the kernel */
    bool is_owner; /* it is root, or whoever started this memgov */
    bool lasting;  /* a pause is stored in /run */
    HistoryHook history;

    /* What the target names, if there is one. */
    Workload *workload;
    Worker *worker;

    Text *reply;  /* inside its open object */
    Text *reason; /* for a refusal */
} Call;

/* Writes a whole reply, which may be a refusal. */
void call_serve(Call *call);

/* serve-status.c */
int call_status(Call *call);

/* Gives each new workload its statistics, and restores a pause that is stored in /run. */
void workloads_restore_state(Engine *engine);
