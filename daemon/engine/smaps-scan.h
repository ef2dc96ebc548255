/* Reads /proc/PID/smaps of workers that may leak, so that their log records can say which mappings grew. */
#pragma once

#include "base/map.h"
#include "engine/source.h"

/* A whole fleet can turn suspect at once, and reading the smaps of a stalled worker can hang a thread. */
#define SMAPS_SCANS_MAX 4

typedef struct SmapsScan SmapsScan;

typedef struct SmapsScanner {
    Map histories; /* of the workers suspected of a leak, by address */
    SmapsScan *scans[SMAPS_SCANS_MAX];
    size_t cursor;
    char detail[512];
} SmapsScanner;

/* Starts the scans that are due. */
void smaps_scanner_step(Workload *workload);
/* Adds what the scans found to the detail of a decision about a leak or a recycle. */
void smaps_scanner_annotate(Workload *workload, Decision *decision);
void smaps_scanner_forget(Workload *workload, const Worker *worker);
/* After the last worker has been forgotten. */
void smaps_scanner_done(Workload *workload);
