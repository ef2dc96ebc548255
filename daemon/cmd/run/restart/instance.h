/* One start of a command that is restarted, from its fork until all its processes are gone. */
#pragma once

#include "cmd/run/command.h"
#include "cmd/run/restart/readiness.h"

typedef struct Instance Instance;

struct Instance {
    Instance *next, *prev;
    void *userdata;
    pid_t pid;
    bool is_reaped;
    int wait_status;
    Branch *branch; /* NULL once all its processes are gone */
    bool is_told;
    bool is_recycled;      /* its exit calls for a replacement */
    pid_t server;          /* the process that was told first */
    uint64_t wrapper_usec; /* until when its first process may go on after that one; or 0 */
    ReadyWatch ready;
};

/* `on_exit` gets the instance. It does not call exec before command_release(). */
int instance_fork(Command *command, ChildHandler on_exit, void *userdata, Instance **ret);
int instance_add(Instance *instance, Tree *tree, const char *name);
void instance_free(Instance *instance);

/* Begins its grace, though the core has not recycled it. It may be NULL. */
void instance_dismiss(Instance *instance);
/* Sends outcome->signal to its server, and adds that to the outcome. */
void instance_tell(Instance *instance, Outcome *outcome);
/* Once the server is gone, signals each process that has no parent left to do so. Call it at each step. */
void instance_tell_leftovers(Instance *instance);

static inline Worker *instance_worker(const Instance *instance)
{
    return instance->branch ? &instance->branch->member.worker : NULL;
}

static inline bool instance_is_gone(const Instance *instance)
{
    return instance->is_reaped && !instance->branch;
}

/* What was killed and stays all the same must hold nothing up. */
static inline bool instance_is_awaited(const Instance *instance)
{
    return instance->branch ? !instance_worker(instance)->recycle.stuck : !instance->is_reaped;
}

static inline bool instance_overlaps(const Instance *instance)
{
    return instance->branch && instance_worker(instance)->recycle.phase == PHASE_OVERLAPPING;
}
