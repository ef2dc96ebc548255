/* Formats an event (a decision and its outcome) as a sentence, as JSON, and as a journal entry. */
#pragma once

#include "base/text.h"
#include "core/governor.h"

#define EVENT_PIDS_MAX 256

/* The signal that was sent to carry out a decision, and the processes that got it. */
typedef struct Outcome {
    int signal;
    pid_t pids[EVENT_PIDS_MAX];
    size_t n_pids; /* may exceed EVENT_PIDS_MAX */
} Outcome;

static inline void outcome_add(Outcome *outcome, pid_t pid)
{
    if (outcome->n_pids < EVENT_PIDS_MAX)
        outcome->pids[outcome->n_pids] = pid;
    outcome->n_pids++;
}

typedef struct Event {
    uint64_t time_usec; /* since the epoch */
    const char *workload;
    const char *service;      /* a pool's service, by its primary name; or NULL */
    const Governor *governor; /* NULL for a workload that is not running */
    const Decision *decision;
    const Outcome *outcome; /* or NULL */
} Event;

#define EVENT_SENTENCE_SIZE 4096
#define EVENT_RECORD_SIZE 16384

int event_priority(const Event *event);
bool event_is_dry_run(const Event *event);
const char *action_message_id(Action action);

/* Plain text on one line, without the workload's name. */
void event_sentence(const Event *event, Text *out);
/* The same, behind the workload's name. */
void event_message(const Event *event, Text *out);
/* One line of JSON. */
void event_to_json(const Event *event, Text *out);
/* The journal's native protocol. */
void event_to_journal(const Event *event, Text *out);

/* "TERM" for SIGTERM, or the number of a signal that has no name. */
ShortText format_signal(int signal);

/* Where the worker's limit comes from, with workers.high = auto. It names no process. */
void limit_grounds_add(Text *out, const Worker *worker);
