/*
 * Turns the steps and events of all workloads into the lines of the history. It does no I/O.
 *
 * Each sample holds the peaks of a period. A period lasts until its lines can be afforded, so that
 * history.keep fits in history.size whatever the number of workers. While the disk takes nothing, it goes on.
 */
#pragma once

#include "cmd/report/history/history.h"
#include "cmd/report/history/worker-peaks.h"

/* One reading of the monotonic clock and the wall clock. */
typedef struct Clocks {
    uint64_t usec, wall_usec;
} Clocks;

/* One workload's part. */
typedef struct WorkloadHistory {
    struct WorkloadHistory *next, *prev;
    const Governor *governor;

    /* The recording in the present file. */
    RunFacts facts;
    RecordingWriter writer;
    uint64_t start_usec, stall_usec;
    bool begun; /* its header is written */

    /* The open period. */
    uint64_t period_usec; /* when it began */
    uint64_t weight, used, peak_usec;
    WorkerPeaks workers;
    uint32_t n_unlisted[N_ACTIONS];
    uint64_t stall_total_usec; /* the governor's, at the last step; 0 before the first */
} WorkloadHistory;

typedef struct HistoryWriter {
    HistoryLimits limits;
    WorkloadHistory *workloads;
    Clocks now;
    uint64_t start_usec, period_end_usec;
    double sample_credit, event_credit; /* bytes that may be spent */

    uint64_t file_id, file_start_usec;
    uint64_t n_stored;             /* bytes of the file that are on the disk */
    Text backlog;                  /* the bytes that follow them */
    const WorkloadHistory *latest; /* whom the last line belongs to */
    uint64_t store_usec;           /* the backlog is due then */
    bool failing;                  /* the last attempt to store it failed */
} HistoryWriter;

/* `file_id` must differ from those of earlier writers. */
void history_writer_init(HistoryWriter *writer, HistoryLimits limits, uint64_t file_id, Clocks now);
/* Remove the workloads first. */
void history_writer_done(HistoryWriter *writer);

/* Sets the time of the calls that follow. */
void history_writer_advance(HistoryWriter *writer, Clocks now);

/* The caller owns `workload`. */
void history_add_workload(HistoryWriter *writer, WorkloadHistory *workload, const Governor *governor);
void history_remove_workload(HistoryWriter *writer, WorkloadHistory *workload);
void history_add_step(HistoryWriter *writer, WorkloadHistory *workload);
void history_add_event(HistoryWriter *writer, WorkloadHistory *workload, const Decision *decision);

/* Whether it is time to store the tail. Tell history_writer_stored() the result, and how much was tried. */
bool history_writer_is_due(const HistoryWriter *writer);
HistoryTail history_writer_tail(const HistoryWriter *writer);
void history_writer_stored(HistoryWriter *writer, size_t length, int result);

/* Adds the tail, and the lines that the open periods would get if they ended now. */
void history_writer_preview(HistoryWriter *writer, Text *out);
