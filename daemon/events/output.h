/* Writes events to the journal or syslog, to standard error, and to the file of --events or of the daemon. */
#pragma once

#include "events/event.h"
#include "events/events-file.h"
#include "linux/nonblock-writer.h"

typedef enum Verbosity {
    VERBOSITY_NORMAL,  /* all but routine events */
    VERBOSITY_QUIET,   /* warnings and worse */
    VERBOSITY_VERBOSE, /* everything */
} Verbosity;

typedef struct Output {
    NonblockWriter journal, syslog, errors, events;
    EventsFile file;
    Verbosity verbosity;    /* of standard error */
    bool errors_in_journal; /* standard error goes to the journal too, so one copy is enough */
} Output;

void output_open(Output *output, sd_event *event);
/* For a daemon on a host that has no journal. */
void output_use_syslog(Output *output, sd_event *event);
int output_open_events(Output *output, sd_event *event, const char *path);
void output_close(Output *output);

void output_write(Output *output, const Event *event);
