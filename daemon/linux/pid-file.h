/* Reads a server's pid file. The server's own user may have written it, so it is not taken at its word. */
#pragma once

#include "linux/proc/proc.h"

typedef struct PidFile {
    pid_t pid;
    uid_t owner;
    uint64_t written_usec; /* by the wall clock */
    bool is_of_this_boot;  /* it is in RAM */
} PidFile;

/* Why a pid file is not believed. Neither text names a process or quotes the file. */
typedef struct PidFileFault {
    const char *why, *fix;
} PidFileFault;

/* Returns -ESRCH if the file is missing or empty, as while a server starts. Other errors set `fault`. */
int pid_file_read(const char *path, PidFile *ret, PidFileFault *fault);

/* Checks the process that it names. Returns -ESRCH if there is none. Other errors set `fault`. */
int pid_file_verify(const PidFile *file, ProcStat *ret, PidFileFault *fault);
