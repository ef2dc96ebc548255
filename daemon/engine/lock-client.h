/* Runs recycle.lock_command for each turn that the core wants, and tells the core whether it holds the lock.
 */
#pragma once

#include "linux/lock-keeper.h"
#include "linux/systemd/bus.h"

typedef struct Workload Workload;

typedef struct LockClient {
    sd_event_source *socket; /* to the keeper; NULL while there is none */
    pid_t keeper;
    uint64_t turn; /* that the keeper was started for */
    LockUse use;   /* as last sent */
    BusCall scope_call;
    uint64_t retry_usec, retry_wait_usec;
} LockClient;

/* Call it before the step's decisions are applied, so that the keeper knows of a recycle before it starts. */
void lock_client_step(Workload *workload);
/* A command that has not got the lock yet is started anew, since the policy may name another. */
void lock_client_policy_changed(Workload *workload);
/* In the middle of a recycle, the keeper holds the lock on. */
void lock_client_done(Workload *workload);
