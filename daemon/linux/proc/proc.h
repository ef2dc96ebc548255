/* Inspects and signals processes through /proc and pidfds. -ESRCH means that the process is gone. */
#pragma once

#include "base/text.h"
#include "linux/proc/parse.h"
#include "linux/proc/smaps-rollup.h"

typedef struct Pids {
    pid_t *items;
    size_t n, capacity;
} Pids;

int pids_add(Pids *pids, pid_t pid);
void pids_done(Pids *pids);

typedef struct ProcMemory {
    uint64_t anonymous, shared, swapped; /* pages shared with other processes count in full */
    uint64_t mapped;                     /* all its pages in RAM or swap, files too; 0 once it is exiting */
    uint64_t rss, rss_max;               /* its pages in RAM, and the kernel's high-water mark of those */
} ProcMemory;

/* Whether reading its smaps pauses it for no more than a millisecond or two. */
static inline bool proc_smaps_is_quick(const ProcMemory *memory)
{
    return memory->mapped <= MIB(64);
}

typedef struct ProcPath {
    char text[48];
} ProcPath;

/* PID 0 is the caller. A main thread that has exited shows no memory: for that, pass ProcStat.thread. */
ProcPath proc_path(pid_t pid, const char *name);

/* These never block on the process. */
int proc_list(Pids *ret);
int proc_stat_read(pid_t pid, ProcStat *ret);
int proc_memory_read(pid_t pid, ProcMemory *ret);
/* Never those of another process that has reused the PID. */
int proc_credentials_read(pid_t pid, uint64_t start_ticks, Credentials *ret);
/* Whether it has a handler for the signal; false if that cannot be read. */
bool proc_handles_signal(pid_t pid, int signal);
/* The path of its cgroup: in a v1 controller, or with "" in v2. PID 0 is the caller. */
int proc_cgroup_read(pid_t pid, const char *controller, char *ret, size_t size);
/* The CPU time of all its threads, or 0 unless it is known exactly. Far cheaper than a read of /proc. */
uint64_t proc_cpu_nsec(pid_t pid);
/* The most recently allocated PID, or 0. While it stays the same, nothing has forked. */
pid_t proc_last_pid(void);

uint64_t pages_to_bytes(uint64_t pages);
uint64_t ticks_to_usec(uint64_t ticks);
uint64_t proc_age_usec(uint64_t start_ticks);

/* These take the process's mmap lock and can block for as long as it stalls: use the thread pool. */
int proc_smaps_rollup_read(pid_t pid, SmapsRollup *ret);
int proc_arguments_read(pid_t pid, Text *ret);

/* Returns 0 if the process that started at this time still lives. */
int process_check(pid_t pid, uint64_t start_ticks);
/* Returns a pidfd for the process that started at this time, or -ENOSYS on a kernel without them. */
int process_open(pid_t pid, uint64_t start_ticks);
/* Never signals another process that has reused the PID. `pidfd` may be -1. */
int process_signal(pid_t pid, uint64_t start_ticks, int pidfd, int signal);
