/* One reading of the host's processes, with the names that each goes by. */
#pragma once

#include "base/map.h"
#include "linux/proc/proc.h"

typedef struct ScanService ScanService;
typedef struct ScanProcess ScanProcess;

struct ScanProcess {
    pid_t pid;
    ProcStat stat;
    char program[64]; /* from argv[0], or the first word of its title */
    char script[128]; /* what an interpreter runs, or "" */
    char *command;    /* may hold secrets, so it is never shown */
    bool is_memgov_run;

    ScanProcess *parent, *children, *next_sibling;
    ScanService *service; /* or NULL */
    ScanProcess *next_in_service;
};

typedef struct ScanProcesses {
    ScanProcess *items;
    size_t n;
    Map by_pid;
} ScanProcesses;

/* Leaves out the kernel's threads, zombies and the caller. */
int scan_processes_read(ScanProcesses *processes);
void scan_processes_done(ScanProcesses *processes);

static inline ScanProcess *scan_process_find(const ScanProcesses *processes, pid_t pid)
{
    return map_get(&processes->by_pid, (uint64_t)pid);
}

static inline const char *scan_process_name(const ScanProcess *process)
{
    return process->script[0] ? process->script : process->program;
}

/* Whether any of the globs matches any of its names. */
bool scan_process_is(const ScanProcess *process, char *const *globs);
