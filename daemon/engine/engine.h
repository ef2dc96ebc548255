/* The event loop and all that its workloads share. `run` and `daemon` are the same engine. */
#pragma once

#include "events/output.h"
#include "linux/child.h"
#include "linux/guardian.h"
#include "linux/proc/proc-events.h"
#include "linux/systemd/bus.h"
#include "linux/thread-pool.h"

typedef struct Workload Workload;

typedef struct Engine {
    sd_event *event;
    Workload *workloads;

    Output output;
    Children children;
    ThreadPool *threads;
    Bus bus;
    ProcEvents proc_events;
    bool proc_events_tried;
    Guardian *guardian; /* NULL in the daemon, which has ExecStopPost= instead */
} Engine;

int engine_init(Engine *engine);
/* Frees the workloads, which restores what they changed. */
void engine_done(Engine *engine);

/* Has sources told of forks, where the kernel can. */
void engine_enable_proc_events(Engine *engine);

/* Blocks the signal, and handles it on the loop from now on. */
int engine_on_signal(Engine *engine, int signal, sd_event_signal_handler_t handler, void *userdata);

/* Logs something about a workload that is not running, such as a fault in its policy. */
void engine_report(Engine *engine, const char *workload, const Decision *decision);
/* Logs each line of `faults`, which it cuts up, as a warning. `outcome` follows each, and may be NULL. */
void engine_report_faults(Engine *engine, const char *workload, char *faults, const char *outcome);

Workload *engine_find(const Engine *engine, const char *name);
