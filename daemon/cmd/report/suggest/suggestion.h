/* Computes the budget and workers.high that would have suited a recorded run. */
#pragma once

#include "cmd/report/recording/profile.h"

typedef struct Suggestion {
    uint64_t budget;
    uint64_t high;         /* for one worker; 0 if the run had none */
    bool ran_out;          /* the run was out of memory, so it needs more than its peak */
    bool held_down;        /* memgov throttled, froze, recycled or killed, which lowered the peak */
    const Program *rising; /* a program that was still growing at the end, or NULL */
} Suggestion;

Suggestion suggestion_make(const Profile *profile);
