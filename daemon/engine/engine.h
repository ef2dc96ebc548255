/* The event loop and all that its workloads share. `run` and `daemon` are the same engine. */
#pragma once

#include "engine/notify.h"
#include "engine/problem.h"
#include "events/output.h"
#include "linux/cgroup/cgroup.h"
#include "linux/child.h"
#include "linux/containers/containers.h"
#include "linux/guardian.h"
#include "linux/pressure-socket.h"
#include "linux/proc/proc-events.h"
#include "linux/systemd/bus.h"
#include "linux/thread-pool.h"

typedef struct Dismantle Dismantle;

typedef struct Engine {
    sd_event *event;
    Workload *workloads;
    Problem *problems; /* those of no running workload; a file's path may be the key */
    Dismantle *dismantles;
    bool is_daemon;

    Output output;
    Notifier notifier;
    Children children;
    ThreadPool *threads;
    Bus bus;
    Containers containers;
    ProcEvents proc_events;
    bool proc_events_tried;
    unsigned n_regrows;              /* see regrow.h */
    PressureSocket *pressure_socket; /* NULL unless a policy has had relief.method = pressure */
    Guardian *guardian;              /* started by the verb */
} Engine;

int engine_init(Engine *engine);
/* Frees the workloads, which restores what they changed. */
void engine_done(Engine *engine);

/* Subscribes to the kernel's fork, exec and exit events for all sources, where that is permitted. */
void engine_enable_proc_events(Engine *engine);

/* Blocks the signal, and handles it on the loop from now on. */
int engine_on_signal(Engine *engine, int signal, sd_event_signal_handler_t handler, void *userdata);

/* Watches `fd`, which the event source then owns. Closes it on failure. A negative `fd` is returned. */
int engine_watch_fd(Engine *engine, int fd, uint32_t events, sd_event_io_handler_t handler, void *userdata,
                    sd_event_source **ret);
/* Watches a cgroup file such as memory.events. The handler must read the file with watched_file_read().
 */
int engine_watch_file(Engine *engine, CgroupPath file, sd_event_io_handler_t handler, void *userdata,
                      sd_event_source **ret);
int watched_file_read(sd_event_source *source, char *text, size_t size);

/* Logs something about a workload that is not running, such as a fault in its policy. */
void engine_report(Engine *engine, const char *workload, const Decision *decision);
/* Logs each line of `faults` as a warning, with `outcome` (or NULL) appended. Overwrites `faults`. */
void engine_report_faults(Engine *engine, const char *workload, char *faults, const char *outcome);
/* Logs that a file is not read. It is an UnreadHandler (policy/drop-ins.h) for an Engine. */
void engine_report_unread(void *engine, const char *path, const char *why, const char *fix);
/* As workload_raise(), for a problem of the daemon itself. It has its message and a fix. */
void engine_raise(Engine *engine, const Problem *problem);

Workload *engine_find(const Engine *engine, const char *name);
