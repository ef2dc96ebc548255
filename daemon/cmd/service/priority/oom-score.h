/*
 * Sets oom_score_adj on a workload's processes, and puts their own values back later. Each change is first
 * recorded in /run, so that it can be undone after a crash.
 */
#pragma once

#include "linux/proc/proc.h"

typedef struct ScoredProcess {
    pid_t pid;
    uint64_t start_ticks;
    int original;
} ScoredProcess;

/* Start from zero. */
typedef struct OomScores {
    int value;
    ScoredProcess *items; /* sorted by PID */
    size_t n;
} OomScores;

/* Gives these processes the value, and forgets all others. Restore first, if the value changes. */
int oom_scores_set(OomScores *scores, const char *workload, Pids *pids, int value);
/* Also restores what those processes have forked since, but no value that somebody else has set. */
void oom_scores_restore(OomScores *scores, const char *workload);
/* Restores what a dead daemon left. */
void oom_scores_release(void);
