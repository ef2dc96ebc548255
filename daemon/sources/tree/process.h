/* One process of a tree: its name and its weight, from /proc. */
#pragma once

#include <sys/wait.h>

#include "base/recent-peak.h"
#include "linux/proc/pipes.h"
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
    bool exited; /* its main thread has; no event tells when the others do */
    bool has_status;
    int status; /* as wait() gives it, if `has_status` */
    ProcStat stat;
    RecentPeak rss_peak;
    uint64_t cpu_nsec;  /* at the last process_note_activity() */
    uint64_t ran_usec;  /* the step that last found it to have run */
    uint64_t stat_usec; /* the step that last read `stat` */

    bool is_launcher; /* its children are workers */
    bool placed;      /* in its branch's cgroup */
    bool told;        /* to exit, as part of a command */
    bool stopped;     /* by memgov's SIGSTOP */
    int stop_undo_id;

    /* Kept only where the workers are jobs. */
    Streams streams;       /* those pipes that it did not inherit */
    uint64_t streams_usec; /* when they were read; 0 if they are stale */
    pid_t feeder;          /* the parent or sibling whose output is its input, or 0 */

    char name[WORKER_NAME_SIZE]; /* of its program */
    /* The next three are in Tree.strings. */
    const char *script;  /* that it interprets, or "" */
    const char *subject; /* the file that it works on, or "" */
    const char *command; /* NULL while it is unknown */
    uint64_t command_hash;
    uint64_t named_usec; /* when the names were last requested; 0 if they are stale */
    bool is_reading;

    /* Kept current only while its branch is weighed through /proc, or the tree is `detailed`. */
    uint64_t weight, resident;
    RecentPeak peak;    /* of the weight */
    uint64_t spike;     /* a weight that it reached and left again between the last two samples, or 0 */
    uint64_t files_max; /* the most pages of files that it was seen to map */
    ProcMemory memory;
    uint64_t weighed_faults, weighed_pages;
    bool weighed;
    bool is_orphan;
    bool is_walked;          /* a thread is reading its page tables */
    uint64_t inherited;      /* anonymous pages that it still has in common with the process that forked it */
    uint64_t inherited_swap; /* those of them that have been swapped out */
    uint64_t shared_part;    /* of the shared memory that it maps */
    uint64_t shared_alone;   /* what no other process maps of it, if pagemap was read */
    uint64_t walked_usec, walked_faults;
    uint64_t walked_shared; /* the shared memory that the tree's processes mapped then, summed */
    uint64_t sharers_mapped, parent_faults; /* Tree.shared_mapped and its parent's faults, at the last walk */

    /* Its anonymous pages at the last read of smaps_rollup: freed with MADV_FREE, and not. */
    uint64_t lazy_found, kept;
    uint64_t lazy_usec, lazy_ticks; /* at the last process_ask_lazy() */
    bool awaits_lazy;
};

/*
 * Sets ran_usec. A process that has not run cannot have allocated, forked, exited or changed its name. Others
 * can still change its weight, so one that has slept for long counts as having run.
 */
void process_note_activity(Process *process);
/* Has its command line read, if that is stale. */
void process_name_if_due(Process *process);
/* Reads its stat, and has a stale command line read. Returns -ESRCH when it is gone. */
int process_refresh(Process *process);
void process_take_stat(Process *process, const ProcStat *stat);

static inline bool process_is_exiting(const Process *process)
{
    return process->exited && process->stat.rss_pages == 0;
}

static inline bool process_is_older(const Process *process, const Process *other)
{
    return process->stat.start_ticks != other->stat.start_ticks
               ? process->stat.start_ticks < other->stat.start_ticks
               : process->pid < other->pid;
}

static inline bool process_died_of(const Process *process, int signal)
{
    return process->has_status && WIFSIGNALED(process->status) && WTERMSIG(process->status) == signal;
}

/* weigh.c */
void process_weigh(Process *process);
/* Has smaps_rollup read, however long that pauses the process. A step follows the answer. */
void process_ask_lazy(Process *process);

static inline uint64_t process_anonymous(const Process *process)
{
    return less_by(process->memory.anonymous, process->inherited);
}

/* If it has shrunk since they were counted, the kernel is taken to have dropped some. */
static inline uint64_t process_lazy(const Process *process)
{
    uint64_t left = less_by(process->memory.anonymous, process->kept);
    return MIN(MIN(process->lazy_found, left), process_anonymous(process));
}

static inline uint64_t process_shared(const Process *process)
{
    return MIN(process->memory.shared, process->shared_part);
}

/* Its program, then its script and the subject, where those are not "". */
void process_describe(const Process *process, const char *subject, char ret[static WORKER_NAME_SIZE]);

int process_send(Process *process, int signal);
/* Sends SIGSTOP or SIGCONT. The guardian continues a stopped process if memgov crashes. */
void process_set_stopped(Process *process, bool stopped);
