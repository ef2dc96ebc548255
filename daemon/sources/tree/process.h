/* One process of a tree: its name and its weight, from /proc. */
#pragma once

#include "sources/tree/backend.h"

typedef struct Process Process;

struct Process {
    Process *next, *prev; /* in its branch */
    Branch *branch;
    pid_t pid;
    pid_t parent; /* the process that forked it, even after reparenting */
    uint64_t born_usec;

    bool known;  /* `stat` has been read */
    bool dirty;  /* `stat` should be read again */
    bool exited; /* by a kernel event; other threads may still be exiting */
    bool killed; /* by SIGKILL */
    ProcStat stat;

    bool is_launcher; /* its children are workers */
    bool placed;      /* in its branch's cgroup */
    bool stopped;     /* by memgov's SIGSTOP */
    int stop_undo_id;

    char name[WORKER_NAME_SIZE];   /* of its program */
    char script[WORKER_NAME_SIZE]; /* that it interprets, or "" */
    char *command;                 /* NULL while it is unknown */
    uint64_t command_hash;
    uint64_t named_usec; /* when the names were last requested; 0 if they are stale */

    /* Kept current only while its branch is weighed through /proc, or the tree is `detailed`. */
    uint64_t weight, resident;
    ProcMemory memory;
    uint64_t weighed_faults, weighed_pages;
    bool weighed;
    uint64_t inherited;      /* anonymous pages that it still has in common with the process that forked it */
    uint64_t inherited_swap; /* those of them that have been swapped out */
    uint64_t shared_part;    /* of the shared memory that it maps */
    uint64_t rollup_usec, rollup_faults;
    bool is_reading;
};

/* Reads its stat, and has a stale command line read. Returns -ESRCH when it is gone. */
int process_refresh(Process *process);
void process_take_stat(Process *process, const ProcStat *stat);
void process_weigh(Process *process);

static inline uint64_t process_shared(const Process *process)
{
    return MIN(process->memory.shared, process->shared_part);
}

int process_send(Process *process, int signal);
/* Sends SIGSTOP or SIGCONT. The guardian continues a stopped process if memgov crashes. */
void process_set_stopped(Process *process, bool stopped);
