/*
 * The peak of each of a workload's workers in one period. A worker takes over the slot of one of its name
 * that has exited, so the number of slots does not depend on how often workers are replaced.
 */
#pragma once

#include "cmd/report/recording/recording-write.h"
#include "core/governor.h"

/* Start from zeroes. */
typedef struct WorkerPeaks {
    struct Slot *slots;
    Map by_worker;
    size_t n_slots, n_vacant;
    pid_t last_number;
    uint64_t step_usec; /* of the last step */
} WorkerPeaks;

void worker_peaks_done(WorkerPeaks *peaks);
/* Call it after each step. */
void worker_peaks_update(WorkerPeaks *peaks, const Governor *governor);
/* Fills in n_slots items, with the slots' numbers for PIDs. */
void worker_peaks_list(const WorkerPeaks *peaks, RecordedProcess *ret);
/* Begins the next period, with the workers that are alive. */
void worker_peaks_reset(WorkerPeaks *peaks, const Governor *governor);
