/* Parsers for the text files of /proc and cgroupfs. They do no I/O. */
#pragma once

#include <sys/types.h>

#include "base/quantity.h"

#define COMM_SIZE 16

typedef struct ProcStat {
    char comm[COMM_SIZE];
    pid_t ppid, pgrp, session;
    bool dead;     /* a zombie, with no thread left */
    bool zombie;   /* its main thread has exited */
    bool runnable; /* its main thread is */
    bool forked;   /* it has not called exec since its fork */
    unsigned n_threads;
    pid_t thread; /* from proc_stat_read(): its PID, or after the main thread's exit the ID of a live one */
    uint64_t faults;
    uint64_t cpu_ticks; /* including the children that it has waited for */
    uint64_t start_ticks;
    uint64_t rss_pages;
} ProcStat;

int proc_stat_parse(const char *text, ProcStat *ret);

/* Finds a line "KEY VALUE" or "KEY: VALUE kB". Sizes come in bytes. */
bool keyed_find(const char *text, const char *key, uint64_t *ret);
/* Like keyed_find(), but returns 0 for a missing key. */
uint64_t keyed_get(const char *text, const char *key);

/* Whether a mask in /proc/PID/status, such as "\nSigCgt:", has the signal. */
bool signal_mask_has(const char *status, const char *key, int signal);

#define CREDENTIALS_GROUPS_MAX 64

typedef struct Credentials {
    uid_t uid;
    gid_t gid;
    gid_t groups[CREDENTIALS_GROUPS_MAX]; /* any more are left out */
    size_t n_groups;
} Credentials;

/* Takes the effective IDs from /proc/PID/status. */
int credentials_parse(const char *status, Credentials *ret);

/* Parses a file that holds one number, or "max" for UNLIMITED. */
int limit_parse(const char *text, uint64_t *ret);
ShortText limit_text(uint64_t bytes);

/* Reads "some ... total=" from a PSI file: the total time in which some task stalled. */
int pressure_parse(const char *text, uint64_t *ret_usec);

typedef struct MemoryStat {
    uint64_t anonymous; /* without `lazy` */
    uint64_t shared;
    uint64_t kernel;      /* pipe and socket buffers, and the like, which cannot be dropped */
    uint64_t lazy;        /* freed with MADV_FREE; until reclaim looks at them, even if written again */
    uint64_t cache;       /* files, kernel caches and `lazy`, which can be dropped */
    uint64_t swap_cached; /* both in RAM and in swap */
    uint64_t refaults;
} MemoryStat;

void memory_stat_parse(const char *text, MemoryStat *ret);

/* Finds the path in /proc/PID/cgroup: of a v1 controller, or with "" of the v2 hierarchy. */
int cgroup_path_parse(const char *text, const char *controller, char *ret, size_t size);

/* For files of numbers without keys: statm, loadavg, mm_stat and cgroup.procs. */

/* Takes the number that the next word starts with, or 0, and moves past the word. False at the end. */
bool column_next(const char **at, uint64_t *ret);
/* `index` counts from 0. A missing column reads as 0. */
uint64_t column_get(const char *text, size_t index);
