/* The kernel counts OOM kills, but does not say whom it killed. This tells that from the processes that exit.
 */
#pragma once

#include "sources/tree/process.h"

/* Of the processes that exited lately, the likeliest. */
typedef struct OomVictim {
    pid_t pid; /* 0: none */
    char name[WORKER_NAME_SIZE];
    uint64_t weight; /* its last known, or 0 */
    uint64_t rank;   /* its size, even if it was not weighed */
    uint64_t usec;
    bool killed; /* it is known to have died of SIGKILL */
} OomVictim;

/* A kill and its victim's exit are at most this far apart. */
#define OOM_VICTIM_USEC SECONDS(1)

OomVictim oom_victim_from(const Process *process);
/* Takes an exited process as the victim, unless it ended in another way or the present one is likelier. */
void oom_victim_consider(OomVictim *victim, const Process *process);
/* Whether it could have been chosen over the processes of a branch that still run. */
bool oom_victim_is_plausible(const OomVictim *victim, const Branch *branch);
