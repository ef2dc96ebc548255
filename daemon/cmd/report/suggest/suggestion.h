/* The limits that would have suited a recorded run. */
#pragma once

#include "cmd/report/recording/profile.h"

typedef struct Suggestion {
    uint64_t budget;
    uint64_t high;         /* for one worker; 0 if the run had none */
    bool ran_out;          /* it failed for want of memory, so the peak is less than the need */
    bool held_down;        /* memgov's remedies shaped the peak */
    const Program *rising; /* one whose growth shows no end, or NULL */
} Suggestion;

Suggestion suggestion_make(const Profile *profile);
